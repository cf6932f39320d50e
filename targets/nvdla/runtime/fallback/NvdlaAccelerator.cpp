#include "targets/nvdla/runtime/fallback/NvdlaAccelerator.h"

#include "analysis/NodeKinds.h"
#include "analysis/OperationCounts.h"
#include "dlac/WrongResult.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Sources.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/Precisions.h"
#include "targets/nvdla/lower/ops/Lookup.h"
#include "targets/nvdla/runtime/BareMetalCode.h"
#include "targets/nvdla/runtime/NvdlaProgram.h"
#include "targets/nvdla/runtime/fallback/HostCalls.h"
#include "targets/nvdla/runtime/fallback/PixelInputs.h"
#include "targets/nvdla/schedule/Cost.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Program.h>

namespace dlac {
ArrayRef<EmbeddedFile> deviceRuntimeFiles();
}

namespace dlac::nvdla::backend {
namespace {

/// A system call, the firmware's first operation, and an interrupt.
constexpr double kTripSeconds = 100e-6;
constexpr double kSecondsPerConvertedElement = 4e-9;

void addRuntimeFiles(StringRef folder, OutputFiles &files) {
  for (const EmbeddedFile &file : deviceRuntimeFiles())
    files.add(joinPath(folder, file.name), file.text);
  exporter::addConversionHeaders(folder, files);
}

/// The host refuses a tensor that does not fit its port. That is the data's fault, not the call's.
void reportMisfits(llvm::function_ref<void()> runHost) {
  try {
    runHost();
  } catch (const Error &error) {
    StringRef message = error.what();
    if (!message.consume_front("pack "))
      throw;
    throw WrongResult(text(message.rsplit(": ").first,
                           " does not fit its port on the device: it holds NaN, or numbers beyond "
                           "the range that the program was built for. Give --calibration a table "
                           "of data like this, or use --target c"));
  }
}

/// As when a model takes RGB out of an RGB-D image, whose depth marks its holes with NaN.
bool dropsPartOfInput(const Node &node) {
  const auto *slice = node.as<SliceOp>();
  if (!node.as<GatherOp>() && !(slice && llvm::count(slice->steps, 1) == node.input()->rank()))
    return false;
  const Value *source = node.input();
  while (source->producer() && (onlyMoves(*source->producer()) || source->producedBy<CastOp>()))
    source = source->producer()->input();
  return source->isGraphInput() && isFloat(source->element()) && !source->measured;
}

/// Why a node that the target could take is left to the CPU, or empty.
std::string reasonForCpu(const Node &node) {
  if (node.as<SoftmaxOp>() && !weighsProduct(node))
    return "the hardware has no softmax of its own, and the CPU's keeps every digit";
  if (node.as<LayerNormOp>() && beforeReshapes(*node.input()).producedBy<FakeQuantizeOp>())
    return "the model says where it rounds, and the hardware would round once more";
  if (holdsIndices(*node.output()) || isLookup(node))
    return "the hardware would multiply by every row of the table to look one up";
  if (dropsPartOfInput(node))
    return "the hardware would multiply the channels that it drops by 0, which keeps a NaN";
  const auto *binary = node.as<BinaryOp>();
  if (node.as<SelectOp>() || (binary && isComparison(binary->fn)))
    return "fp16 would decide near ties differently";
  return {};
}

class NvdlaAccelerator final : public Accelerator {
public:
  NvdlaAccelerator(const Target &target, const CompileOptions &options)
      : target_(target), options_(options), settings_(readSettings(options)) {
    OutputFiles files;
    addRuntimeFiles(runtimeFolder_.path(), files);
    files.commit();
  }

  std::string name() const override { return target_.name().str(); }

  std::vector<OperatorSupport> operators() const override {
    std::vector<OperatorSupport> operators = target_.operators(options_);
    for (OperatorSupport &entry : operators)
      entry.constraints.insert(entry.constraints.begin(),
                               {"The CPU is no better at it.", reasonForCpu});
    return operators;
  }

  AcceleratorCosts costs() const override {
    const auto nodeSeconds = [hardware = settings_.hardware](const Node &node) {
      // Wherever it is placed, the CPU does it.
      if (isPortScale(node))
        return cpuSeconds(node);
      return double(CostModel::nodeCycles(node, hardware)) / (hardware.clockMHz * 1e6);
    };
    return {
        nodeSeconds, kTripSeconds, kSecondsPerConvertedElement,
        [this](const Value &input, const Node &user) {
          return portViolationInInt8(input, user, settings_.hardware);
        },
        [this](const Value &result) { return outputViolationInInt8(result, settings_.hardware); }};
  }

  std::vector<Value *> addInputs(const Graph &model, Builder &host) override {
    return settings_.pixels ? pixelInputs_.add(model, *settings_.pixels, host)
                            : Accelerator::addInputs(model, host);
  }

  Tensors hostInputs(ArrayRef<Tensor> inputs, const RunOptions &options) const override {
    return pixelInputs_.rounded(inputs, options);
  }

  std::map<size_t, std::string> inputNotes() const override { return pixelInputs_.notes(); }
  bool isReentrant() const override { return !settings_.hardware.isBareMetal(); }

  Node &addSubgraph(std::unique_ptr<Graph> subgraph, std::vector<Value *> &ports, Builder &host,
                    PassManager &passes) override {
    subgraphs_.push_back(
        makeProgram(buildLoadable(*subgraph, pixelInputs_.settingsFor(ports, settings_), passes)));
    pixelInputs_.connect(*subgraphs_.back()->compiled().network, ports);
    return addHostCall(callOf(subgraphs_.size() - 1), subgraphs_.back()->compiled(), ports, host);
  }

  double tolerance() const override {
    double most = 0;
    for (const auto &subgraph : subgraphs_)
      most = std::max(most, subgraph->tolerance());
    return most;
  }

  ProgramCosts programCosts() const override {
    ProgramCosts total;
    for (const auto &subgraph : subgraphs_)
      total = total + subgraph->costs();
    return total;
  }

  std::optional<Profile> profile(size_t subgraph) const override {
    return subgraphs_[subgraph]->profile({}, {});
  }

  void addFiles(StringRef folder, OutputFiles &files) const override {
    if (settings_.hardware.isBareMetal()) {
      std::vector<const Loadable *> parts;
      for (const auto &subgraph : subgraphs_)
        parts.push_back(&subgraph->compiled().emitted.loadable);
      return exporter::addBareMetalParts(parts, bareMetalOptions(settings_), folder, files);
    }
    addRuntimeFiles(folder, files);
    for (size_t subgraph = 0; subgraph < subgraphs_.size(); ++subgraph)
      writeLoadable(subgraphs_[subgraph]->compiled().emitted.loadable,
                    files.open(joinPath(folder, callOf(subgraph).fileName())));
  }

  void serve(const RunOptions &options,
             llvm::function_ref<void(const RunOptions &)> runHost) const override {
    if (settings_.hardware.isBareMetal())
      writeRelay();
    std::vector<LastRun> lastRuns(subgraphs_.size());
    RunOptions hostOptions{
        .threads = options.threads, .keepFolder = options.keepFolder, .seed = options.seed};
    hostOptions.onDeviceCall = [&](StringRef name, const Buffers &inputs) {
      return answer(name, inputs, options, lastRuns);
    };
    reportMisfits([&] { runHost(hostOptions); });
  }

private:
  /// Timing runs the host again and again on the same inputs.
  struct LastRun {
    Buffers inputs, outputs;
  };

  std::string relayPath() const { return runtimeFolder_.file("parts.c"); }

  /// When dlac runs the host, each part comes back to it, so that its layers can be followed.
  void writeRelay() const {
    std::string source =
        "#include \"dlac_board.h\"\n#include \"dlac_device.h\"\n#include <stdio.h>\n"
        "void dlac_board_report(const char *problem, const char *subject) {\n"
        "  fprintf(stderr, \"dlac: %s: %s\\n\", problem, subject);\n}\n";
    for (size_t subgraph = 0; subgraph < subgraphs_.size(); ++subgraph)
      source += text(exporter::partSignature(callOf(subgraph).stem), " {\n",
                     deviceCall(callOf(subgraph), subgraphs_[subgraph]->compiled()), "}\n");
    writeFile(relayPath(), source);
    writeFile(runtimeFolder_.file("dlac_board.h"), exporter::boardHeader());
  }

  HostCall callOf(size_t subgraph) const {
    std::string flags = "-DHARNESS_IS_DEVICE -I";
    llvm::raw_string_ostream os(flags);
    llvm::sys::printArg(os, runtimeFolder_.path(), /*Quote=*/true);
    if (settings_.hardware.isBareMetal())
      llvm::sys::printArg(os << " ", relayPath(), /*Quote=*/true);
    return {text(options_.option("--name"), "_", subgraph), flags};
  }

  Buffers answer(StringRef name, const Buffers &inputs, const RunOptions &options,
                 std::vector<LastRun> &lastRuns) const {
    size_t subgraph = 0;
    while (callOf(subgraph).fileName() != name)
      ++subgraph;
    LastRun &last = lastRuns.at(subgraph);
    if (last.outputs.empty() || inputs != last.inputs)
      last = {inputs,
              withContext(name, [&] { return subgraphs_[subgraph]->runBuffers(inputs, options); })};
    if (!options.keepFolder.empty()) {
      const std::string stem = joinPath(options.keepFolder, callOf(subgraph).stem);
      OutputFiles files;
      addBuffers(files, stem + "_input_", last.inputs);
      addBuffers(files, stem + "_output_", last.outputs);
      files.commit();
    }
    return last.outputs;
  }

  const Target &target_;
  const CompileOptions options_;
  const Settings settings_;
  PixelInputs pixelInputs_;
  /// For the programs that dlac builds to run the model.
  const ScratchFolder runtimeFolder_;
  std::vector<std::unique_ptr<LoadableProgram>> subgraphs_;
};

} // namespace

std::unique_ptr<Accelerator> createAccelerator(const Target &target,
                                               const CompileOptions &options) {
  return std::make_unique<NvdlaAccelerator>(target, options);
}

} // namespace dlac::nvdla::backend
