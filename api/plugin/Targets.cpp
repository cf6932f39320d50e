// A plug-in's accelerator as a target: the partitioner gives it parts, and the C target the rest.
#include "analysis/OperationCounts.h"
#include "api/plugin/Descriptions.h"
#include "partition/MixedProgram.h"
#include "passes/MemoryPlanner.h"
#include "passes/Passes.h"
#include "target/Registry.h"
#include "targets/Builtin.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::plugin {
namespace {

constexpr int64_t kAlignmentBytes = 64;

/// Gives each value of a part its memory: an operand or a result of the call, or a place in one
/// more result that serves as scratch.
class PartCall {
public:
  PartCall(const Graph &graph, ArrayRef<Value *> ports, Builder &host) : operands(ports.vec()) {
    for (const Value *input : graph.inputs())
      addInput(*input);
    for (const Node &node : graph.nodes())
      for (const Value *input : node.inputs())
        if (input && input->constant() && !tensors_.count(input)) {
          operands.push_back(host.constant(*input->constant()));
          addInput(*input);
        }
    for (const GraphOutput &output : graph.outputs()) {
      part.outputs.push_back(place(*output.value, text("outputs[", results.size(), "]")));
      results.push_back(output.value->type());
    }
    addScratch(graph);
    for (const Node &node : graph.nodes())
      part.nodes.push_back(describe(node, [&](const Value &value) { return tensors_[&value]; }));
  }

  Part part;
  std::vector<Value *> operands;
  Types results;

private:
  TensorInfo place(const Value &value, std::string pointer) {
    TensorInfo info = describe(value);
    info.id = int64_t(tensors_.size());
    info.pointer = std::move(pointer);
    if (value.constant())
      info.contents = contents_.emplace_back(value.constant()->unpacked()).bytes().data();
    return tensors_[&value] = info;
  }

  void addInput(const Value &value) {
    part.inputs.push_back(place(value, text("inputs[", part.inputs.size(), "]")));
  }

  void addScratch(const Graph &graph) {
    const Liveness liveness(graph);
    std::vector<const Value *> values;
    std::vector<LiveBuffer> buffers;
    for (const auto &[value, range] : liveness.values())
      if (!tensors_.count(value)) {
        values.push_back(value);
        buffers.push_back({value->type().mostBytes(), range});
      }
    const MemoryPlan plan = planMemory(buffers, kAlignmentBytes);
    for (auto [value, offset] : llvm::zip(values, plan.offsetBytes))
      place(*value, text("(void *)((char *)outputs[", results.size(), "] + ", offset, ")"));
    if (!values.empty())
      results.push_back({ElementType::U8, {plan.arenaBytes}});
  }

  llvm::DenseMap<const Value *, TensorInfo> tensors_;
  Tensors contents_;
};

class PluginAccelerator final : public Accelerator {
public:
  explicit PluginAccelerator(const Target &plugin) : plugin_(plugin) {}

  std::string name() const override { return plugin_.name; }
  double tolerance() const override { return plugin_.tolerance; }

  std::vector<OperatorSupport> operators() const override {
    const Constraint isClaimed{"The plug-in claims it.", [this](const Node &node) {
                                 return plugin_.objection(describe(
                                     node, [](const Value &value) { return describe(value); }));
                               }};
    std::vector<OperatorSupport> operators;
    for (const Op &op : coreOps())
      if (!op.as<IfOp>() && !op.as<LoopOp>() && !op.as<CustomOp>())
        operators.push_back({op.name().str(), {isClaimed}});
    return operators;
  }

  AcceleratorCosts costs() const override {
    return {[this](const Node &node) { return cpuSeconds(node) / plugin_.speedup; },
            plugin_.secondsPerCall, plugin_.secondsPerElement};
  }

  Node &addSubgraph(std::unique_ptr<Graph> graph, std::vector<Value *> &ports, Builder &host,
                    PassManager &) override {
    foldConstantsAndDequantize(*graph);
    const PartCall call(*graph, ports, host);
    const Code code = withContext(plugin_.name, [&] { return plugin_.compile(call.part); });
    Node &node = host.addNode(customOpOf(code, call.results), call.operands);
    ports = node.outputs().take_front(graph->outputs().size()).vec();
    return node;
  }

private:
  const Target &plugin_;
};

/// With the C target behind it, it takes all that the C target does, and that target's options.
class PluginTarget final : public dlac::Target {
public:
  explicit PluginTarget(plugin::Target plugin) : plugin_(std::move(plugin)) {}

  StringRef name() const override { return plugin_.name; }
  std::vector<TargetOption> options() const override { return host_.options(); }
  std::vector<OperatorSupport> operators(const CompileOptions &options) const override {
    return host_.operators(options);
  }

  std::unique_ptr<Program> compile(std::unique_ptr<Graph> graph, const CompileOptions &options,
                                   PassManager &passes) const override {
    return compileMixed(std::move(graph), std::make_unique<PluginAccelerator>(plugin_), host_,
                        options, passes);
  }

private:
  const plugin::Target plugin_;
  const dlac::Target &host_ = findTarget("c");
};

} // namespace

void registerTarget(Target target) {
  if (target.name.empty() || !target.objection || !target.compile)
    refuse("the target ", quoted(target.name),
           " needs a name, an objection and a compile function");
  if (!(target.speedup > 0 && target.secondsPerCall >= 0 && target.secondsPerElement >= 0))
    refuse("the target ", quoted(target.name), " needs a speedup above 0 and costs of at least 0");
  registerBuiltinTargets();
  dlac::registerTarget(std::make_unique<PluginTarget>(std::move(target)));
}

} // namespace dlac::plugin
