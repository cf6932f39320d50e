// How the estimate follows the system and the loadable. tests/e2e/cli/cycles holds it to the RTL.
#include "nvdla-sim/timing/Timing.h"
#include "tests/unit/sim/Support.h"

namespace dlac::nvdla::sim {
namespace {

int64_t estimatedCycles(const Draft &draft, TimingSystem system = {}) {
  return estimateTiming(draft.finish(), {.config = draft.config}, system).cycles();
}

int64_t costOfLatency(const Draft &draft) {
  return estimatedCycles(draft, {.memoryLatencyCycles = 132}) - estimatedCycles(draft);
}

Draft copyDraft(const HardwareConfig &config) {
  Draft draft(1, config);
  const DataCube cube = draft.layOut({32, 32, 32}, Precision::Int8);
  const DataCube input = draft.input(cube, Precision::Int8);
  addCopy(draft, input, draft.output(cube, Precision::Int8), Precision::Int8);
  return draft;
}

TEST(Timing, NamesWhatALayerWaitsFor) {
  const Loadable loadable = convDraft().finish();
  const LayerTiming layer = estimateTiming(loadable, {}, {1000, 5}).layers.at(0);
  EXPECT_EQ(layer.engines.at(0).cycles, 64 * 9 * 2);
  EXPECT_EQ(layer.engines.at(1).cycles, 64 * 32 / 16);
  EXPECT_EQ(layer.dramBytes, 4096 + 18432 + 4096);
  EXPECT_GT(layer.cycles, layer.dramBytes / 5);
  EXPECT_EQ(layer.bound, "dram");
  EXPECT_DOUBLE_EQ(layer.macUse, 64.0 * 9 * 32 * 32 / (1024.0 * double(layer.cycles)));
  EXPECT_EQ(estimateTiming(loadable, {}, {100, 20, 1200}).layers.at(0).bound, "latency");
  const HardwareConfig small = loadConfig("nv_small");
  const Loadable smallLoadable = convDraft(Precision::Int8, small).finish();
  EXPECT_EQ(estimateTiming(smallLoadable, {.config = small}).layers.at(0).bound, "conv");
}

TEST(Timing, RefusesSystemsThatCannotExist) {
  auto refusal = [](TimingSystem system) {
    return refusalOf([&] { estimatedCycles(convDraft(), system); });
  };
  EXPECT_TRUE(mentions(refusal({0, 20}), "the clock is 0"));
  EXPECT_TRUE(mentions(refusal({1000, 0}), "the bandwidth is 0"));
  EXPECT_TRUE(mentions(refusal({1000, 20, 0}), "the memory latency is 0"));
}

TEST(Timing, AConvolutionWaitsForMemoryOnceEachWay) {
  HardwareConfig config = loadConfig("nv_small");
  Draft draft(1, config);
  addConv(draft, directConv(draft, {Precision::Int8, same3x3, same3x3, 8, 8}));
  EXPECT_EQ(costOfLatency(draft), 2 * 100);
}

TEST(Timing, AStreamWaitsEachTimeThatItsQueueIsEmpty) {
  HardwareConfig config = loadConfig("nv_small");
  EXPECT_GT(costOfLatency(copyDraft(config)), 32 * 32 * 32);
  config.toleratedLatency = 256;
  EXPECT_EQ(costOfLatency(copyDraft(config)), 2 * 100);
}

TEST(Timing, TheNextLayerIsProgrammedMeanwhileAndKeepsItsGroupsRegisters) {
  Draft draft;
  const ConvOp conv = directConv(draft, {Precision::Fp16, same3x3, same3x3, 32, 32});
  for (int i = 0; i < 3; ++i)
    addConv(draft, conv);
  const std::vector<LayerTiming> layers = estimateTiming(draft.finish(), {}).layers;
  ASSERT_EQ(layers.size(), 3U);
  EXPECT_GT(layers[1].registerWrites, 80);
  EXPECT_LT(layers[2].registerWrites, 20);
  EXPECT_EQ(layers[1].startCycle, layers[0].cycles);
  EXPECT_LT(layers[1].enableCycle - layers[1].startCycle, 100);
}

TEST(Timing, CpuTasksAreCountedAndNotPriced) {
  Draft draft = convDraft();
  const int64_t cycles = estimatedCycles(draft);
  const DataCube row = draft.layOut({1, 1, 16}, Precision::Fp16);
  EmuOp softmax{.src = {.size = 32, .width = 1, .height = 1, .channel = 16}};
  softmax.dst = softmax.src;
  softmax.src.address = draft.input(row, Precision::Fp16).address;
  softmax.dst.address = draft.output(row, Precision::Fp16).address;
  draft.emuOperations.push_back(softmax);
  const Timing timing = estimateTiming(draft.finish(), {});
  EXPECT_EQ(timing.cycles(), cycles);
  EXPECT_EQ(timing.cpuElements, 16);
  EXPECT_EQ(timing.cpuWaitMilliseconds, 500);
  EXPECT_EQ(estimateTiming(draft.finish(), {.runtime = Runtime::BareMetal}).cpuWaitMilliseconds, 0);
}

} // namespace
} // namespace dlac::nvdla::sim
