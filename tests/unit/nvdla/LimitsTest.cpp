// Layers past a limit of the hardware are split or rewritten; what cannot run is refused.
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "kernels/Evaluator.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Inspection.h"
#include "tests/unit/nvdla/Int8Harness.h"

namespace dlac::nvdla_test {
namespace {

struct ConvCase {
  const char *name;
  Ints input;
  int64_t kernels;
  Window window;
  int64_t groups = 1;
};

TEST(Limits, AnyConvolutionFits) {
  const ConvCase cases[] = {
      {"kernel past 32", {1, 2, 40, 36}, 3, same(35, 7)},
      {"stride past 8", {1, 5, 45, 50}, 20, same(3, 11)},
      {"dilation past 32", {1, 5, 40, 6}, 3, same(3, 3, 36)},
      {"padding past the kernel", {2, 5, 3, 4}, 3, {{1, 2}, {1, 1}, {1, 1}, {2, 40}, {3, 70}}},
      {"width past 8192", {1, 5, 1, 17000}, 2, same(3, 8)},
      {"height past 3840", {1, 5, 9000, 1}, 2, same(3, 8)},
      {"kernels past 8192", {1, 5, 1, 1}, 8300, same(1)},
      {"channels past 8192", {1, 8300, 1, 2}, 3, same(1)},
      {"padded kernels past the buffer", {1, 2100, 2, 2}, 17, same(3)},
      {"one pixel of several", {3, 40, 2, 2}, 40, same(1, 2)},
      {"depthwise kernel past the buffer", {1, 20, 31, 31}, 20, Window::dense({31, 31}), 20},
  };
  for (const ConvCase &layer : cases) {
    Model m;
    m.output(m.conv(m.input(layer.input), layer.kernels, layer.window, layer.groups));
    EXPECT_TRUE(matchesReference(m)) << layer.name;
    EXPECT_TRUE(matchesReference(m, {{"-O", "0"}})) << layer.name;
  }
}

TEST(Limits, WeightsMayBeTheFirstOperandOfAProduct) {
  for (const bool transposed : {false, true}) {
    Model m;
    Value *weights = m.constant(transposed ? Ints{1, 18, 5} : Ints{1, 5, 18}, 0.25);
    m.output(
        m.add(MatMulOp{.transposeA = transposed}, {weights, m.input({2, 18, 7}), m.constant({7})}));
    EXPECT_TRUE(matchesReference(m));
  }
}

TEST(Limits, WeightsMayBeAStackOfMatrices) {
  Model m;
  m.output(m.add(MatMulOp{}, {m.input({2, 1, 5, 18}), m.constant({2, 3, 18, 7}, 0.25)}));
  m.output(m.add(MatMulOp{}, {m.constant({3, 5, 18}, 0.25), m.input({3, 18, 7})}));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Limits, BiasMayBeComputedAtRunTime) {
  Model m;
  Value *x = m.input({2, 6, 5, 4}), *bias = m.input({7});
  m.output(m.add(ConvOp{same(3)}, {x, m.constant({7, 6, 3, 3}, 0.15), bias}));
  m.output(m.add(MatMulOp{}, {x, m.constant({4, 7}, 0.5), bias}));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Limits, WhatNothingReadsIsNoReasonToRefuse) {
  Model m;
  m.inputs.push_back(Tensor::ofInts({2}, {1, 2}));
  m.graph.addInput("unused", m.inputs[0].type());
  m.output(m.add(PoolOp{.window = same(3), .withIndices = true}, {m.input({1, 6, 5, 4})}));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Limits, ConstantOutputIsNotSaturatedInSilence) {
  Model m;
  m.output(m.input({1, 4})).output(m.constant({3}, 1e7));
  EXPECT_TRUE(isRefused([&] { compile(m.graph); }, "output 'y1': a constant of magnitude"));
}

TEST(Limits, SoftmaxOfMoreRowsThanTheRuntimeCountsRunsOnTheEngines) {
  Model m;
  m.output(m.add(SoftmaxOp{1}, {m.input({1, 2, 257, 256})}));
  EXPECT_TRUE(matchesReference(m));
  EXPECT_EQ(Inspection(m).loadable.tasks.size(), 1);
}

TEST(Limits, AnyPoolingFits) {
  const std::pair<Ints, Window> cases[] = {
      {{1, 18, 20, 30}, same(21)}, {{2, 18, 25, 30}, same(3, 11)}, {{1, 3, 9, 11}, same(3, 2, 3)},
      {{1, 3, 3, 700}, same(3)},   {{1, 3, 9000, 1}, same(3, 2)},  {{1, 8300, 2, 2}, same(2, 2)},
      {{3, 40, 3, 3}, same(5, 4)}};
  for (const auto &[input, window] : cases)
    for (const PoolKind kind : {PoolKind::Max, PoolKind::Average}) {
      Model m;
      EXPECT_TRUE(matchesReference(m.output(m.add(PoolOp{kind, window}, {m.input(input)}))));
    }
}

/// In fp16 on nv_full, and calibrated on nv_small.
void expectBothPrecisionsWork(const Model &m, StringRef name) {
  EXPECT_TRUE(matchesReference(m)) << name.str();
  EXPECT_EQ(faultOf(calibrated(m, "nv_small"), m.graph, m), "") << name.str();
}

TEST(Limits, WindowsMayHaveThreeAxes) {
  const Window cube{{3, 3, 2}, {2, 1, 2}, {1, 1, 1}, {1, 1, 0}, {1, 1, 1}};
  const Window temporal{{3, 1, 1}, {1, 1, 1}, {2, 1, 1}, {0, 0, 0}, {0, 0, 0}};
  const Window sparse{{1, 2, 1}, {3, 1, 1}, {1, 1, 1}, {0, 0, 0}, {0, 0, 0}};
  for (const Window &window : {cube, temporal, sparse}) {
    Model m;
    Value *x = m.input({2, 18, 5, 3, 4});
    Ints sizes{18, 2};
    sizes.append(window.kernel);
    m.output(m.conv(x, 5, window)).output(m.conv(x, 18, window, 18));
    m.output(m.add(ConvTransposeOp{window, 2}, {x, m.constant(sizes, 0.2), m.constant({4})}));
    m.output(m.add(PoolOp{PoolKind::Max, window}, {x}));
    m.output(m.add(PoolOp{PoolKind::Average, window, true}, {x}));
    expectBothPrecisionsWork(m, joined(window.kernel, "x"));
    const auto rounded = quantized(m, ElementType::I8);
    EXPECT_EQ(faultOf(compileInInt8(*rounded, "nv_small"), *rounded, m), "");
  }
}

TEST(Limits, ComputedWeightsMayHaveThreeAxes) {
  Model m;
  const Window window{{2, 2, 1}, {1, 1, 1}, {1, 1, 1}, {1, 0, 0}, {0, 0, 0}};
  m.output(m.add(ConvOp{window, 2}, {m.input({2, 4, 3, 3, 4}), m.input({6, 2, 2, 2, 1})}));
  expectBothPrecisionsWork(m, "");
}

TEST(Limits, LargeWindowsArePooledInStages) {
  const std::pair<Ints, Window> cases[] = {
      {{1, 3, 7, 7}, {{30000, 1280}, {30000, 1280}, {1, 1}, {0, 0}, {0, 0}}},
      {{1, 3, 5, 6}, same(99)},
      {{2, 3, 70, 66}, {{48, 36}, {16, 9}, {1, 1}, {8, 0}, {8, 0}}},
      {{1, 3, 41, 40}, Window::dense({37, 31})}};
  for (const auto &[input, window] : cases)
    for (const PoolKind kind : {PoolKind::Max, PoolKind::Average}) {
      Model m;
      m.output(m.add(PoolOp{kind, window, true}, {m.input(input)}));
      // A mean of noise is too near 0 to show a wrong divisor.
      for (float &value : m.inputs[0].mutableData<float>())
        value += 2;
      EXPECT_TRUE(matchesReference(m));
      EXPECT_LT(Inspection(m).operations.size(), 200);
    }
}

TEST(Limits, WhatAConstantRepeatsIsStoredOnce) {
  const std::pair<Ints, Ints> cases[] = {{{1, 3, 130, 140}, {1, 1, 130, 1}},
                                         {{1, 3, 130, 140}, {1, 3, 1, 140}},
                                         {{1, 200, 30, 30}, {1, 1, 30, 30}},
                                         {{24, 3, 6, 9, 14}, {1, 3, 6, 1, 14}}};
  for (const auto &[input, constant] : cases) {
    Model m;
    m.output(m.binary(BinaryFn::Add, m.input(input), m.constant(constant)));
    expectBothPrecisionsWork(m, joined(constant, "x"));
    EXPECT_LT(Inspection(m).costs.weightBytes, 32 << 10);
    EXPECT_GT(Inspection(m, {{"--zero-stride", "off"}}).costs.weightBytes, 300 << 10);
  }
}

TEST(Limits, WideBordersAreNotStored) {
  Model m;
  Value *fill = Builder(m.graph).scalar(ElementType::F32, 1.5);
  m.output(m.add(PadOp{{0, 0, 130, 0}, {0, 0, 3, 130}}, {m.input({1, 3, 8, 130}), fill}));
  expectBothPrecisionsWork(m, "");
  EXPECT_LT(Inspection(m).costs.weightBytes, 64 << 10);
}

TEST(Limits, AResizeByAnyRatioTakesFewOperations) {
  for (const ResizeMode mode : {ResizeMode::Nearest, ResizeMode::Linear})
    for (const Shape &shape : {Shape{2, 3, 2, 600}, Shape{2, 3, 2, 257}, Shape{2, 3, 601, 2}}) {
      Model m;
      m.output(m.add(ResizeOp{.shape = shape, .mode = mode},
                     {m.input(shape[2] == 2 ? Ints{2, 3, 2, 400} : Ints{2, 3, 400, 2})}));
      expectBothPrecisionsWork(m, joined(shape, "x"));
      EXPECT_LT(Inspection(m).operations.size(), 250);
    }
}

TEST(Limits, ChannelsAndPixelsChangePlacesInFullAtoms) {
  const std::pair<Ints, Ints> cases[] = {{{1, 20, 9, 32}, {0, 3, 2, 1}},
                                         {{2, 6, 14, 11}, {0, 2, 1, 3}},
                                         {{1, 5, 2, 12, 24}, {0, 4, 2, 3, 1}}};
  for (const auto &[input, permutation] : cases) {
    Model m;
    Value *x = m.add(TransposeOp{permutation}, {m.input(input)});
    // A second reader keeps the transposition out of the port.
    m.output(m.unary(UnaryFn::Relu, m.graph.inputs()[0]));
    m.output(m.conv(x, 3, Window::dense(Ints(x->rank() - 2, 1))));
    expectBothPrecisionsWork(m, joined(input, "x"));
    EXPECT_LT(Inspection(m).costs.workingBytes, 20 * product(input));
  }
}

TEST(Limits, OperationsPastOneTasksAddressesTakeSeveralTasks) {
  Model m;
  for (int64_t height = 100; height < 140; ++height)
    m.output(m.add(SliceOp{{0, 0, height - 1, 0}, {1, 1, height, 2}, {1, 1, -1, 1}},
                   {m.input({1, 1, height, 2})}));
  const TargetOptions older{{"--descriptors", "2018"}};
  EXPECT_TRUE(matchesReference(m, older));
  EXPECT_EQ(Inspection(m, older).loadable.tasks.size(), 2);
  EXPECT_EQ(Inspection(m).loadable.tasks.size(), 1);
}

TEST(Limits, WeightsOutsideFp16AreRescaled) {
  for (const double scale : {1e6, 1e-7}) {
    Model m;
    // The input makes up for the weights as far as fp16 allows, so the result is of ordinary size.
    m.inputs.push_back(m.noise({1, 20, 4, 4}, scale > 1 ? 1e-3 : 1e4));
    Value *x = m.graph.addInput("x", m.inputs[0].type());
    Value *y = m.add(ConvOp{same(3)}, {x, m.constant({5, 20, 3, 3}, scale / 13)});
    m.output(y).output(m.binary(BinaryFn::Mul, y, m.scalarFor(y, scale > 1 ? 1e-3 : 1e3)));
    EXPECT_TRUE(matchesReference(m)) << scale;
  }
}

TEST(Limits, FactorsOutsideFp16AreRescaled) {
  Model m;
  m.inputs.push_back(m.noise({1, 20, 4, 4}, 1e-3));
  Value *x = m.graph.addInput("x", m.inputs[0].type());
  EXPECT_TRUE(
      matchesReference(m.output(m.binary(BinaryFn::Mul, x, m.constant({1, 20, 1, 1}, 1e6)))));
}

TEST(Limits, RefusalNamesEveryNodeWithItsConstraint) {
  Model m;
  Value *x = m.input({1, 4, 4, 4});
  m.output(m.binary(BinaryFn::Add, x, m.scalarFor(x, 1e9)));
  m.output(m.add(ConvOp{same(1, 9)}, {x, m.input({2, 4, 1, 1})}));
  m.output(m.unary(UnaryFn::Floor, x));
  m.output(m.add(ReduceOp{ReduceKind::Product, {1}}, {x}));
  m.output(m.add(ConvOp{same(1)}, {x, m.constant({2, 4, 1, 1}, 1e12)}));
  for (const char *words : {"'v0': a constant of magnitude 1e+09 is past the limit of 65504",
                            "'v1': its weights are computed", "'v2': the best lookup table",
                            "'v3': it is a product", "'v4': a weight of magnitude"})
    EXPECT_TRUE(isRefused([&] { compile(m.graph); }, words));
}

TEST(Limits, RefusalHasOneLineForEachCause) {
  Model m;
  Value *x = m.input({1, 4});
  for (int i = 1; i <= 5; ++i)
    m.output(m.binary(BinaryFn::Add, x, m.scalarFor(x, i * 1e9)));
  for (const int64_t axis : {0, 1})
    m.output(m.add(ReduceOp{ReduceKind::Product, {axis}}, {x}));
  EXPECT_TRUE(
      isRefused([&] { compile(m.graph); },
                "target:\n  5 nodes (binary 'v0', binary 'v1', binary 'v2' and 2 more), like the "
                "first: a constant of magnitude 1e+09 is past the limit of 65504\n"
                "  2 nodes (reduce 'v5', reduce 'v6'): it is a product\nRun them"));
}

TEST(Limits, WhatNoLoadableCanHoldIsRefusedByName) {
  struct Case {
    Shape input;
    Op op;
    const char *words;
  };
  const Window wide{{20000}, {1}, {1}, {0}, {0}};
  const Case cases[] = {
      {{1, 1, 1 << 25}, UnaryOp{UnaryFn::Relu}, "'v0': f32[1,1,33554432] has an axis longer"},
      {{1, 16, 20000, 20000}, UnaryOp{UnaryFn::Relu}, "input 'x': 16 channel(s) of 20000x20000"},
      {{1, 1, 1, 1}, ExpandOp{{1, 1, 20000, 20000}}, "'v0': 1 channel(s) of 20000x20000"},
      {{1, 2, 40000}, PoolOp{PoolKind::Max, wide}, "'v0': its window is 20000"},
      {{4000000, 8, 2, 2}, PoolOp{PoolKind::Max, same(3)}, "'v0' goes past the limit of 1048576"},
      {{1, 1, 3},
       PadOp{{0, 0, 0}, {0, 0, 400000}, PadMode::Reflect},
       "'v0' goes past the limit of 65536 layers"},
      {{1, 1, 4},
       ResizeOp{.shape = {1, 1, 3}, .mode = ResizeMode::Cubic, .cubicCoefficient = -2e9},
       "'v0': its cubic coefficient is -2e+09"},
      {{1, 100000, 1, 1}, LrnOp{5, 1, 0.75, 1}, "'v0' goes past the limit of 2147483648 weights"},
  };
  for (const Case &entry : cases) {
    Model m;
    m.output(m.add(entry.op, {m.graph.addInput("x", {ElementType::F32, entry.input})}));
    EXPECT_TRUE(isRefused([&] { compile(m.graph); }, entry.words));
  }
}

TEST(Limits, AStepThatIsNeverTakenMayBeHuge) {
  Model m;
  m.output(m.add(SliceOp{{1, 0, 0, 0}, {1, 6, 4, 2}, {int64_t(1) << 62, 1, 1, 1}},
                 {m.input({2, 6, 4, 2})}));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Limits, ASumOverChannelsThatCancelIsRoundedOnce) {
  Model m;
  m.output(m.add(ReduceOp{ReduceKind::Sum, {1, 2, 3}}, {m.input({1, 16, 2, 11})}));
  // Whole numbers, which fp16 holds. The channels' sums are near +-2200, which it does not.
  int64_t index = 0;
  for (float &value : m.inputs[0].mutableData<float>())
    value = std::round(value) + (index++ / 22 % 2 ? 100.0F : -100.0F);
  EXPECT_TRUE(compile(m.graph).run(m.inputs, {})[0] == evaluateGraph(m.graph, m.inputs)[0]);
}

TEST(Limits, LongAxesAreInterpolated) {
  for (const ResizeMode mode : {ResizeMode::Linear, ResizeMode::Cubic})
    for (const int64_t outputs : {1000, 10000}) {
      Model m;
      m.output(m.add(ResizeOp{.shape = {1, 2, outputs}, .mode = mode, .antialias = true},
                     {m.input({1, 2, 5000})}));
      EXPECT_TRUE(matchesReference(m)) << outputs;
    }
}

} // namespace
} // namespace dlac::nvdla_test
