#include "tests/fuzz/Parsers.h"

#include "analysis/OperationCounts.h"
#include "compile/Compile.h"
#include "frontend/tensors/TensorFiles.h"
#include "ir/ops/Window.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "loadable/spec/Spec.h"
#include "nvdla-sim/Simulator.h"
#include "passes/Passes.h"
#include "quant/Quantize.h"
#include "quant/calibration/ForeignKeys.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "targets/Builtin.h"
#include "targets/nvdla/legalize/int8/channels/Equalize.h"
#include "tests/fuzz/Traces.h"

#include <llvm/ADT/STLExtras.h>

#include <cstdlib>

namespace dlac {
namespace {

/// Larger inputs are valid, but computing on them would take all of a fuzzer's time.
constexpr int64_t kMostComputedBytes = 1 << 18;
constexpr double kMostComputedTaps = 1 << 20;

std::string scratchFile(StringRef name) {
  static const ScratchFolder folder;
  return folder.file(name);
}

std::string asFile(StringRef contents, StringRef name = "input") {
  writeFile(scratchFile(name), contents);
  return scratchFile(name);
}

StringRef tensorFileName(std::string_view contents) {
  return contents.starts_with("\x93") ? "x.npy" : contents.starts_with("PK") ? "x.npz" : "x.pb";
}

bool isSmall(const Value *value) {
  return value->type().mostBytes() <= kMostComputedBytes;
}

double tapsOf(const Node &node) {
  const auto *pool = node.as<PoolOp>();
  if (!pool)
    return multiplyAdds(node);
  double taps = touchedElements(node);
  for (const int64_t size : pool->window.kernel)
    taps *= double(size);
  return taps;
}

bool isSmall(const Graph &graph) {
  const auto areSmall = [](ArrayRef<Value *> values) {
    return llvm::all_of(values, [](const Value *value) { return isSmall(value); });
  };
  return areSmall(graph.inputs()) && llvm::all_of(graph.nodes(), [&](const Node &node) {
           return node.regions().empty() && areSmall(node.outputs()) &&
                  tapsOf(node) <= kMostComputedTaps;
         });
}

/// For what follows an acceptance, where a refusal is a fault too.
void mustSucceed(llvm::function_ref<void()> step) {
  try {
    step();
  } catch (const Error &error) {
    llvm::errs() << error.what() << "\n";
    std::abort();
  }
}

Tensors onesFor(const Graph &graph) {
  Tensors inputs;
  for (const Value *input : graph.inputs())
    inputs.push_back(Tensor::filled(input->type(), 1));
  return inputs;
}

/// A graph that was accepted must survive the passes, read back from its own text, and survive
/// `target`. A loadable must then pass the simulator's strict rules.
void exercise(Graph &graph, StringRef target) {
  if (!isSmall(graph))
    return;
  PassManager passes;
  simplifyGraph(graph, passes);
  mustSucceed([&] {
    verifyGraph(graph);
    parseGraph(printGraph(graph));
  });
  if (target == "reference") {
    if (llvm::all_of(graph.inputs(), [](const Value *x) { return x->type().isStatic(); }))
      evaluateGraph(graph, onesFor(graph), {.threads = 1});
    return;
  }
  registerBuiltinTargets();
  const CompiledModel model = compileGraph(graph.clone(), {.target = target.str()}, passes);
  if (target == "nvdla")
    mustSucceed([&] { model.run(onesFor(graph), {.threads = 1}); });
  else
    model.program->write(scratchFile("c"));
}

/// The length decides, so that a fuzzer can steer and a finding repeats.
StringRef targetFor(StringRef contents) {
  constexpr StringRef targets[] = {"reference", "nvdla", "reference", "c"};
  return targets[contents.size() % std::size(targets)];
}

/// A prototxt, and behind the first form feed its caffemodel.
std::unique_ptr<Graph> importCaffe(StringRef contents) {
  const auto [prototxt, weights] = contents.split('\f');
  return importGraph(asFile(prototxt, "input.prototxt"),
                     {.weightsFile = weights.empty() ? "" : asFile(weights, "weights")});
}

void simulate(StringRef contents) {
  const nvdla::Loadable loadable =
      nvdla::parseLoadable(std::vector<uint8_t>(contents.begin(), contents.end()), "input");
  const nvdla::sim::Options options{.config = nvdla::loadConfig("nv_full"), .threads = 1};
  nvdla::sim::check(loadable, options);
  if (llvm::any_of(loadable.memories,
                   [](const auto &memory) { return memory.size > kMostComputedBytes; }))
    return;
  const std::vector<uint8_t> bytes(kMostComputedBytes, 0x35);
  std::vector<ArrayRef<uint8_t>> inputs;
  for (const uint16_t memory : loadable.inputs())
    inputs.emplace_back(bytes.data(), loadable.memories[memory].size);
  nvdla::sim::simulate(loadable, inputs, options);
}

/// A table that was accepted must be safe to apply.
void calibrateWith(StringRef contents) {
  const std::unique_ptr<Graph> graph = parseGraph(R"(graph { %x = input f32[1,2,3]
    %w = constant f32[2,1,1] [1, 2]
    %y = conv(%x, %w) {kernel=[1], strides=[1], dilations=[1], pads_begin=[0], pads_end=[0], groups=2} from Convolution "first"
    %z = conv(%y, %w) {kernel=[1], strides=[1], dilations=[1], pads_begin=[0], pads_end=[0], groups=2} from Convolution "second"
    output z %z })");
  const quant::CalibrationTable table =
      quant::readTableFor(asFile(contents), findLayerTensors(*graph));
  quant::StatisticsByValue statistics = quant::lookUpStatistics(*graph, table, false);
  const auto never = [](const Node &) { return false; };
  nvdla::backend::equalizeChannels(*graph, statistics, table.sampleCount,
                                   {{nvdla::loadConfig("nv_small"), nvdla::Precision::Int8}});
  quant::assignQuantParams(*graph, statistics);
  quant::roundAndCorrectBiases(*graph, statistics, never);
}

} // namespace

bool feedParser(StringRef parser, StringRef contents) {
  try {
    if (parser == "onnx" || parser == "ort" || parser == "tflite")
      exercise(*importGraph(asFile(contents, text("model.", parser)), {.maxDataDim = 8}),
               targetFor(contents));
    else if (parser == "caffe")
      exercise(*importCaffe(contents), targetFor(contents));
    else if (parser == "ir")
      exercise(*parseGraph(contents), targetFor(contents));
    else if (parser == "loadable")
      simulate(contents);
    else if (parser == "spec")
      nvdla::parseSpec(contents);
    else if (parser == "cfg" || parser == "txn")
      playTrace(parser, contents);
    else if (parser == "table")
      calibrateWith(contents);
    else if (parser == "tensor")
      readTensorFile(asFile(contents, tensorFileName(contents)));
    else
      std::abort();
    return true;
  } catch (const Error &) {
    return false;
  }
}

} // namespace dlac
