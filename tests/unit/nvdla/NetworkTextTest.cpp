#include "passes/Passes.h"
#include "quant/calibration/Calibrator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "target/MachineIr.h"
#include "target/Registry.h"
#include "target/Support.h"
#include "targets/Builtin.h"
#include "tests/unit/nvdla/RandomGraph.h"

namespace dlac::nvdla_test {
namespace {

/// The loadable of a legalised graph. With `throughText`, each step reads what the last one
/// printed.
std::string loadableOf(const Graph &graph, const CompileOptions &options, bool throughText) {
  const Target &target = findTarget("nvdla");
  PassManager passes({.verifyEach = true});
  std::unique_ptr<MachineIr> ir = target.createMachineIr(options);
  const std::vector<MachineIr::Step> steps = ir->steps();
  ir->lower(graph, passes);
  for (size_t i = 1; i < steps.size(); ++i) {
    if (throughText) {
      const std::string printed = ir->print(PrintedConstants::All);
      (ir = target.createMachineIr(options))->parse(printed);
      // The schedule follows the network, as comments.
      EXPECT_TRUE(printed.starts_with(ir->print(PrintedConstants::All))) << steps[i].name.str();
    }
    if (i + 1 < steps.size())
      ir->run(steps[i].name, passes);
  }
  const ScratchFolder folder;
  ir->emit(passes)->write(folder.file("net.nvdla"));
  return mapFile(folder.file("net.nvdla")).chars().str();
}

/// Says whether the target takes the graph.
bool expectRoundTrip(Graph &graph, ArrayRef<Tensor> sample, StringRef precision,
                     TargetOptions targetOptions) {
  registerBuiltinTargets();
  const Target &target = findTarget("nvdla");
  CompileOptions options = withDefaults(
      {.precision = precision.str(), .targetOptions = std::move(targetOptions)}, target);
  PassManager passes;
  simplifyGraph(graph, passes);
  const ScratchFolder folder;
  if (precision == "int8") {
    quant::Calibrator calibrator;
    calibrator.useGraph(graph);
    calibrator.addSample(sample, 1);
    writeFile(options.calibration = folder.file("table.json"),
              quant::printTable(calibrator.table({})));
  }
  std::string direct;
  try {
    target.legalize(graph, options, passes);
    checkSupport(graph, target, options);
    direct = loadableOf(graph, options, false);
  } catch (const Error &error) {
    EXPECT_FALSE(StringRef(error.what()).contains("after nvdla-")) << error.what();
    return false;
  }
  EXPECT_TRUE(loadableOf(graph, options, true) == direct);
  return true;
}

TEST(NetworkText, OfAModelGivesTheSameLoadableAfterEveryStep) {
  const std::pair<StringRef, TargetOptions> variants[] = {
      {"fp16", {}},
      {"fp16", {{"--input-format", "r8"}, {"--pixel-mean", "12.5"}}},
      {"int8", {}},
      {"int8", {{"--fp16-layers", "Gemm"}}},
      {"int8", {{"--config", "nv_small"}}}};
  for (const auto &[precision, options] : variants) {
    SCOPED_TRACE(precision.str() + testing::PrintToString(options));
    const std::unique_ptr<Graph> graph = importGraph("examples/digits/model.onnx", {});
    EXPECT_TRUE(
        expectRoundTrip(*graph, randomTensor(graph->inputs()[0]->type(), 1), precision, options));
  }
}

TEST(NetworkText, OfRandomGraphsGivesTheSameLoadableAfterEveryStep) {
  size_t taken = 0;
  const std::vector<uint64_t> seeds = testSeeds(24);
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE(text("seed ", seed));
    Model model(seed);
    growRandomGraph(model);
    taken += expectRoundTrip(model.graph, model.inputs, seed % 2 ? "int8" : "fp16", {});
  }
  EXPECT_GT(taken, seeds.size() * 3 / 4);
}

} // namespace
} // namespace dlac::nvdla_test
