// A small case for each optimisation: it shows in the loadable, its switch takes it away, and the
// result is right either way.
#include "ir/ops/Movement.h"
#include "tests/unit/nvdla/Inspection.h"
#include "tests/unit/nvdla/Int8Harness.h"

#include <set>

namespace dlac::nvdla_test {
namespace {

using nvdla::ConvMode;
using nvdla::Event;

struct Switched {
  Inspection on, off;
};

Switched switched(const Model &model, const std::string &name) {
  EXPECT_TRUE(matchesReference(model));
  EXPECT_TRUE(matchesReference(model, {{name, "off"}}));
  return {Inspection(model), Inspection(model, {{name, "off"}})};
}

/// Integer sums are exact, so the switch must not change a bit.
Switched switchedInInt8(const Model &model, const std::string &name, StringRef config) {
  const CompiledModel on = calibrated(model, config),
                      off = calibrated(model, config, {{name, "off"}});
  EXPECT_TRUE(agree(on, off, model.inputs));
  return {Inspection(on), Inspection(off)};
}

Window unpadded(int64_t kernel, int64_t stride = 1) {
  return {{kernel, kernel}, {stride, stride}, {1, 1}, {0, 0}, {0, 0}};
}

Value *maxPool(Model &m, Value *x, const Window &window) {
  return m.add(PoolOp{PoolKind::Max, window}, {x});
}

TEST(Optimization, BiasClipResidualAndTableShareOneSdpPass) {
  Model m;
  Value *x = m.input({1, 16, 5, 6});
  Value *sum = m.binary(BinaryFn::Add, m.unary(UnaryFn::Relu, m.conv(x, 16, same(1))), x);
  const auto [on, off] = switched(m.output(m.unary(UnaryFn::Tanh, sum)), "--fuse-steps");
  EXPECT_EQ(on.sdpCount(), 1);
  EXPECT_EQ(off.sdpCount(), 4);
}

TEST(Optimization, ConcatenationOffTheAtomsCopiesNothing) {
  Model m;
  Value *x = m.input({1, 8, 5, 6});
  Value *parts = m.add(ConcatOp{1}, {m.conv(x, 13, same(1)), m.conv(x, 19, same(3))});
  const auto [on, off] = switched(m.output(m.conv(parts, 4, same(1))), "--in-place");
  EXPECT_EQ(on.sdpCount(), 3);
  EXPECT_EQ(off.sdpCount(), 5);
}

TEST(Optimization, DenseBlockGrowsOneBuffer) {
  Model m;
  SmallVector<Value *> parts{m.conv(m.input({1, 8, 4, 4}), 16, same(1))};
  for (int i = 0; i < 4; ++i)
    parts.push_back(m.conv(i == 0 ? parts[0] : m.add(ConcatOp{1}, parts), 16, same(1)));
  m.output(m.add(ConcatOp{1}, parts));
  EXPECT_TRUE(matchesReference(m));
  EXPECT_EQ(Inspection(m).sdpCount(), 5);
}

TEST(Optimization, ShuffleSliceAndFlattenFoldIntoWeights) {
  Model m;
  Value *x = m.conv(m.input({1, 8, 3, 4}), 30, same(1));
  x = m.add(TransposeOp{{0, 2, 1, 3, 4}}, {m.add(ReshapeOp{{1, 3, 10, 3, 4}}, {x})});
  x = m.add(SliceOp{{0, 7, 1, 0}, {1, 20, 2, 4}, {1, 1, 1, 1}},
            {m.add(ReshapeOp{{1, 30, 3, 4}}, {x})});
  m.output(m.dense(m.add(ReshapeOp{{1, 160}}, {x}), 5));
  EXPECT_TRUE(matchesReference(m));
  EXPECT_EQ(Inspection(m).operations.size(), 4);
}

TEST(Optimization, ChainOfLayersNeedsTwoActivations) {
  Model m;
  Value *x = m.input({1, 16, 4, 4});
  for (int i = 0; i < 6; ++i)
    x = m.conv(x, 16, same(1));
  const auto [on, off] = switched(m.output(x), "--reuse-memory");
  EXPECT_EQ(on.costs.workingBytes, 2 * 512);
  EXPECT_EQ(off.costs.workingBytes, 5 * 512);
  // The pool, the constants, two ports and a task's four lists, however many layers there are.
  EXPECT_EQ(on.loadable.memories.size(), 8);
}

TEST(Optimization, ScheduleFinishesOneBranchBeforeItStartsTheNext) {
  Model m;
  Value *x = m.input({1, 16, 4, 4});
  Value *first = m.conv(x, 64, same(1)), *second = m.conv(x, 64, same(1));
  m.output(m.conv(first, 2, same(1))).output(m.conv(second, 2, same(1)));
  const auto [on, off] = switched(m, "--schedule");
  EXPECT_EQ(2 * on.costs.workingBytes, off.costs.workingBytes);
}

TEST(Optimization, IndependentEnginesDoNotWaitForEachOther) {
  Model m;
  Value *x = m.input({1, 16, 6, 6});
  m.output(m.conv(x, 8, same(1))).output(maxPool(m, x, same(3)));
  const auto [on, off] = switched(m, "--overlap");
  EXPECT_EQ(on.operations.back().dependencyCount, 0);
  EXPECT_EQ(off.operations.back().dependencyCount, 1);
}

TEST(Optimization, OperationIsNeverEnabledAheadOfItsQueue) {
  Model m;
  Value *x = m.conv(maxPool(m, m.conv(m.input({1, 8, 6, 6}), 8, same(1)), same(3, 2)), 8, same(1));
  m.output(m.conv(m.conv(x, 8, same(1)), 8, same(1)));
  EXPECT_TRUE(matchesReference(m));
  for (const nvdla::Operation &operation : Inspection(m).operations)
    EXPECT_NE(operation.consumer(operation.engine()).event, Event::Programmed);
}

TEST(Optimization, ConvolutionsOverlapOnlyOnTheSameBanks) {
  Model m;
  Value *x = m.input({1, 3, 6, 7});
  m.output(m.conv(x, 5, same(3))).output(m.conv(x, 19, same(1))).output(m.conv(x, 7, same(1)));
  const TargetOptions options{
      {"--input-format", "feature"}, {"--schedule", "off"}, {"--pipeline", "off"}};
  m.output(m.conv(m.input({1, 256, 4, 4}), 64, same(3)));
  EXPECT_TRUE(matchesReference(m, options));
  const Inspection compiled(m, options);
  std::set<Event> events;
  for (const nvdla::Operation &operation : compiled.operations) {
    const auto *conv = std::get_if<nvdla::ConvOp>(&operation.op);
    const auto [next, event] = operation.consumer(nvdla::Engine::Conv);
    if (!conv || next < 0)
      continue;
    const auto &following = std::get<nvdla::ConvOp>(compiled.operations[next].op);
    const bool keepsBanks =
        conv->dataBank == following.dataBank && conv->weightBank == following.weightBank;
    EXPECT_EQ(event, keepsBanks ? Event::Enabled : Event::Completed);
    events.insert(event);
  }
  EXPECT_EQ(events.size(), 2);
}

TEST(Optimization, RowTilesKeepTheirWeights) {
  Model m;
  m.output(m.conv(m.input({1, 16, 130, 128}), 4, same(2, 6)));
  const auto [on, off] = switched(m, "--weight-reuse");
  ASSERT_EQ(on.convs().size(), 2);
  EXPECT_TRUE(on.convs()[0].skipWeightRls && on.convs()[1].weightReuse);
  EXPECT_FALSE(off.convs()[0].skipWeightRls || off.convs()[1].weightReuse);
}

TEST(Optimization, PoolingIsFusedInRowTilesToo) {
  Model m;
  m.output(maxPool(m, m.conv(m.input({1, 16, 170, 120}), 4, same(3, 4)), same(3, 2)));
  const auto [on, off] = switched(m, "--fuse-pooling");
  EXPECT_EQ(on.all<nvdla::PdpOp>().size(), 2);
  EXPECT_EQ(on.costs.workingBytes, 0);
  EXPECT_GT(off.costs.workingBytes, 0);
}

TEST(Optimization, FirstLayerReadsPixels) {
  Model m;
  m.output(m.conv(m.input({1, 3, 18, 21}), 20, same(7, 2)));
  const auto [on, off] = switched(m, "--image-mode");
  EXPECT_EQ(on.loadable.tensors[0].pixelFormat, nvdla::PixelFormat::A16B16G16R16_F);
  EXPECT_EQ(off.loadable.tensors[0].pixelFormat, nvdla::PixelFormat::Feature);
  const auto [joined, single] = switched(m, "--post-extension");
  EXPECT_EQ(joined.convs()[0].postExtension, 1);
  EXPECT_EQ(single.convs()[0].postExtension, 0);
}

TEST(Optimization, DepthwiseWeightsAreCompressed) {
  Model m;
  m.output(m.conv(m.input({1, 128, 5, 5}), 128, same(5), 128));
  const auto [on, off] = switched(m, "--compression");
  EXPECT_EQ(on.convs()[0].weightFormat, nvdla::WeightFormat::Compressed);
  EXPECT_LT(3 * on.costs.weightBytes, off.costs.weightBytes);
}

TEST(Optimization, CompressedKernelsMayAllBeZero) {
  Model m;
  Value *zeros = m.graph.addConstant(Tensor(ElementType::F32, {40, 64, 3, 3}));
  m.output(m.add(ConvOp{same(3)}, {m.input({1, 64, 2, 2}), zeros, m.constant({40})}));
  EXPECT_TRUE(matchesReference(m));
  EXPECT_EQ(Inspection(m).convs()[0].weightFormat, nvdla::WeightFormat::Compressed);
}

TEST(Optimization, StridedPointwiseLayerSkipsRows) {
  Model m;
  m.output(m.conv(m.input({1, 24, 9, 8}), 20, same(1, 2)));
  const auto [on, off] = switched(m, "--row-skip");
  EXPECT_EQ(on.convs()[0].src.height, 5);
  EXPECT_EQ(off.convs()[0].src.height, 9);
}

TEST(Optimization, BroadcastReadsWithAStrideOfZero) {
  Model m;
  m.output(m.binary(BinaryFn::Mul, m.input({2, 20, 5, 6}), m.input({2, 20, 1, 1})));
  const auto [on, off] = switched(m, "--zero-stride");
  EXPECT_EQ(on.sdpCount(), 2);
  EXPECT_GT(off.sdpCount(), 30);
}

TEST(Optimization, WinogradSpillsIntoSpareRowsAndColumns) {
  Model m;
  m.output(m.conv(m.conv(m.input({1, 24, 14, 11}), 20, same(3)), 4, same(1))).measure();
  const auto [on, off] = switched(m, "--winograd");
  EXPECT_EQ(on.convs()[0].convMode, ConvMode::Winograd);
  EXPECT_EQ(off.convs()[0].convMode, ConvMode::Direct);
}

TEST(Optimization, WinogradTakesDepthwiseLayersAndResiduals) {
  Model m;
  Value *x = m.input({1, 32, 16, 12});
  m.output(m.binary(BinaryFn::Add, m.conv(x, 32, same(3), 32), x)).measure();
  const Inspection on = switched(m, "--winograd").on;
  ASSERT_EQ(on.operations.size(), 2);
  EXPECT_EQ(on.convs()[0].convMode, ConvMode::Winograd);
}

TEST(Optimization, WinogradIsKeptToAThirdOfTheLayers) {
  Model m;
  Value *x = m.input({1, 16, 12, 12});
  for (int i = 0; i < 9; ++i)
    x = m.conv(x, 16, same(3));
  auto isWinograd = [](const nvdla::ConvOp &conv) { return conv.convMode == ConvMode::Winograd; };
  EXPECT_EQ(std::ranges::count_if(Inspection(m.output(x)).convs(), isWinograd), 3);
}

TEST(Optimization, DeepKernelsAreSplitToHideTheirFetch) {
  Model m;
  m.output(m.dense(m.add(ReshapeOp{{1, 9216}}, {m.input({1, 256, 6, 6})}), 96));
  const auto [on, off] = switched(m, "--split-channels");
  EXPECT_EQ(on.convs().size(), 2);
  EXPECT_EQ(off.convs().size(), 1);
}

TEST(Optimization, SiblingsShareTheirInputInTheBuffer) {
  Model m;
  Value *x = m.input({1, 40, 6, 7});
  Value *first = m.conv(m.conv(x, 8, same(1)), 8, same(1));
  // The one with another kernel size fetches it anew.
  m.output(first)
      .output(m.conv(x, 20, same(1)))
      .output(m.conv(x, 8, same(3)))
      .output(m.conv(x, 5, same(1)));
  for (const auto &[on, off] :
       {switched(m, "--data-reuse"), switchedInInt8(m, "--data-reuse", "nv_small")}) {
    EXPECT_EQ(std::ranges::count(on.convs(), 1, &nvdla::ConvOp::dataReuse), 2);
    EXPECT_EQ(std::ranges::count(on.convs(), 1, &nvdla::ConvOp::skipDataRls), 2);
    EXPECT_EQ(std::ranges::count(off.convs(), 1, &nvdla::ConvOp::dataReuse), 0);
  }
}

TEST(Optimization, LayerIsFetchedWhileTheOneBeforeRuns) {
  Model m;
  m.output(m.conv(m.conv(m.input({1, 16, 24, 24}), 16, same(3)), 16, same(3)));
  const auto [on, off] = switchedInInt8(m, "--pipeline", "nv_small");
  const auto drains = [](const nvdla::Operation &operation) {
    const auto [next, event] = operation.consumer(nvdla::Engine::Conv);
    return event == Event::Completed && next == operation.index + 1;
  };
  EXPECT_EQ(std::ranges::count_if(on.operations, drains), 0);
  EXPECT_EQ(std::ranges::count_if(off.operations, drains), 1);
  EXPECT_LT(on.costs.cycles, off.costs.cycles);
}

TEST(Optimization, PoolingStartsAheadOfTheConvolutionsBesideIt) {
  Model m;
  Value *x = m.input({1, 16, 6, 6});
  m.output(m.conv(m.conv(x, 8, same(1)), 8, same(1))).output(maxPool(m, x, same(3)));
  const auto [on, off] = switched(m, "--schedule");
  EXPECT_EQ(on.operations.front().engine(), nvdla::Engine::Pdp);
  EXPECT_EQ(off.operations.back().engine(), nvdla::Engine::Pdp);
}

TEST(Optimization, NarrowTilesOfAnImageStartAtAtoms) {
  for (const int64_t channels : {1, 3}) {
    Model m;
    m.output(m.conv(m.input({1, channels, 32, 32}), 24, channels == 1 ? unpadded(5) : same(3)));
    const auto [on, off] = switchedInInt8(m, "--narrow-tiles", "nv_small");
    EXPECT_GT(on.convs().size(), off.convs().size());
    EXPECT_LT(on.costs.cycles, 0.9 * off.costs.cycles);
  }
}

TEST(Optimization, WideImageIsPooledInTilesOfColumns) {
  Model m;
  m.output(maxPool(m, m.conv(m.input({1, 3, 12, 140}), 16, same(3)), same(3, 2)));
  const auto [on, off] = switched(m, "--narrow-tiles");
  EXPECT_EQ(on.costs.workingBytes, 0);
  EXPECT_GT(off.costs.workingBytes, 0);
}

TEST(Optimization, LastKernelsFillTheirAtomForAFullyConnectedLayer) {
  for (const bool pools : {false, true}) {
    Model m;
    Value *x = m.conv(m.input({1, 8, 6, pools ? 12 : 6}), 10, same(3));
    x = pools ? maxPool(m, x, unpadded(2, 2)) : x;
    const int64_t depth = product(x->sizes());
    m.output(m.dense(m.add(ReshapeOp{{1, depth}}, {x}), 200));
    const auto [on, off] = switchedInInt8(m, "--pack-tail", "nv_small");
    // Three of the six columns share an atom.
    EXPECT_EQ(on.convs().back().src.size, depth / 10 * 32 / 3);
    EXPECT_EQ(off.convs().back().src.channel, 10);
  }
}

TEST(Optimization, ReshapeThatMovesNoAtomIsNoCopy) {
  Model m;
  Value *x = m.add(ReshapeOp{{1, 20, 4, 6}}, {m.conv(m.input({1, 8, 3, 8}), 20, same(1))});
  const auto [on, off] = switched(m.output(m.conv(x, 4, same(3))), "--in-place");
  EXPECT_EQ(on.sdpCount(), 2);
  EXPECT_EQ(off.sdpCount(), 3);
}

TEST(Optimization, SumOfPointwiseLayersIsOneLayer) {
  Model m;
  Value *x = m.unary(UnaryFn::Relu, m.conv(m.input({1, 8, 5, 6}), 12, same(1)));
  Value *branch = m.conv(m.unary(UnaryFn::Relu, m.conv(x, 10, same(3))), 40, same(1));
  m.output(m.unary(UnaryFn::Relu, m.binary(BinaryFn::Add, branch, m.conv(x, 40, same(1)))));
  const auto [on, off] = switched(m, "--merge-sums");
  EXPECT_EQ(on.sdpCount(), 3);
  EXPECT_EQ(off.sdpCount(), 4);
}

TEST(Optimization, SdpComparesTheRowsOfAStridedPooling) {
  for (const Window &window : {same(3, 2), unpadded(2, 2)}) {
    Model m;
    m.output(maxPool(m, m.input({1, 48, 41, 40}), window));
    for (const auto &[on, off] :
         {switched(m, "--pool-rows"), switchedInInt8(m, "--pool-rows", "nv_small")}) {
      EXPECT_EQ(on.all<nvdla::PdpOp>().front().poolHeight, 0);
      EXPECT_EQ(off.sdpCount(), 0);
    }
  }
}

TEST(Optimization, RowsOfADepthwiseKernelAreStackedAsChannels) {
  Model m;
  m.output(m.conv(m.conv(m.input({1, 8, 16, 18}), 20, same(1)), 20, same(7), 20));
  for (const auto &[on, off] :
       {switched(m, "--stack-rows"), switchedInInt8(m, "--stack-rows", "nv_small_256")}) {
    EXPECT_EQ(on.convs().back().kernelHeightCsc, 1);
    EXPECT_EQ(off.convs().back().kernelHeightCsc, 7);
  }
}

TEST(Optimization, BandwidthDecidesAgainstWinogradsLargerWeights) {
  Model m;
  m.output(m.conv(m.input({1, 128, 12, 12}), 128, same(3))).measure();
  EXPECT_EQ(Inspection(m).convs()[0].convMode, ConvMode::Direct);
  EXPECT_EQ(Inspection(m, {{"--bandwidth", "64"}}).convs()[0].convMode, ConvMode::Winograd);
}

} // namespace
} // namespace dlac::nvdla_test
