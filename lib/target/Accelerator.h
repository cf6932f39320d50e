// What a target gives the driver so that it can run subgraphs of a model, and the CPU the rest.
#pragma once

#include "ir/Builder.h"
#include "target/Target.h"

namespace dlac {

class OutputFiles;

/// What the partitioner weighs against the CPU's time.
struct AcceleratorCosts {
  std::function<double(const Node &)> nodeSeconds;
  /// For starting a subgraph and waiting for it.
  double tripSeconds = 0;
  /// For converting one element of a subgraph's input or output.
  double secondsPerElement = 0;
  /// Why the value cannot be converted for this user on the device, or empty. It may be unset.
  std::function<std::string(const Value &, const Node &user)> inputViolation;
  /// Why this result of a node on the device cannot go to the CPU, or empty. It may be unset.
  std::function<std::string(const Value &)> outputViolation;
};

/// One serves one model. The C program that runs on the CPU is called the host.
class Accelerator {
public:
  virtual ~Accelerator() = default;

  virtual std::string name() const = 0;
  /// The constraints see only nodes whose sizes are static.
  virtual std::vector<OperatorSupport> operators() const = 0;
  virtual AcceleratorCosts costs() const = 0;

  /// Gives the host its inputs, and returns its values for those of the model. An accelerator may
  /// have the caller give an input in another form.
  virtual std::vector<Value *> addInputs(const Graph &model, Builder &host) {
    std::vector<Value *> values;
    for (const Value *input : model.inputs())
      values.push_back(host.graph().addInput({}, input->type()));
    return values;
  }
  /// The model's inputs in those forms. What that rounds is reported to `options.onLayer`.
  virtual Tensors hostInputs(ArrayRef<Tensor> inputs, const RunOptions & /*options*/) const {
    return inputs.vec();
  }
  /// As in CompileOptions.
  virtual std::map<size_t, std::string> inputNotes() const { return {}; }
  virtual bool isReentrant() const { return true; }

  /// Compiles the next subgraph, adds the nodes that run it to the host, and returns the one among
  /// them that stands for the subgraph's own work. `ports` are the host's values for the subgraph's
  /// inputs before the call, and for its outputs after it.
  virtual Node &addSubgraph(std::unique_ptr<Graph> subgraph, std::vector<Value *> &ports,
                            Builder &host, PassManager &passes) = 0;

  /// The relative L2 error that its arithmetic explains.
  virtual double tolerance() const = 0;
  /// Of all its subgraphs together, apart from the host.
  virtual ProgramCosts programCosts() const { return {}; }
  /// Nothing if the host's clock tells how long the subgraph takes.
  virtual std::optional<Profile> profile(size_t /*subgraph*/) const { return std::nullopt; }

  /// Adds what the host's files need beside them.
  virtual void addFiles(StringRef /*folder*/, OutputFiles &) const {}
  /// Keeps the device ready while `runHost` runs the host, with the options that it passes.
  virtual void serve(const RunOptions &options,
                     llvm::function_ref<void(const RunOptions &)> runHost) const {
    runHost(options);
  }
};

} // namespace dlac
