// Constants and steps in between that lie outside fp16's range, where the results do not.
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Harness.h"
#include "verify/Compare.h"

namespace dlac::nvdla_test {
namespace {

using enum BinaryFn;

double errorOf(const Model &m) {
  return relativeError(compile(m.graph).run(m.inputs, {})[0], evaluateGraph(m.graph, m.inputs)[0]);
}

/// [1, channels, 4, 4], with noise of each of these sizes in its channel.
Value *inputOf(Model &m, ArrayRef<double> deviations) {
  Value *x = m.input({1, int64_t(deviations.size()), 4, 4});
  const MutableArrayRef<float> numbers = m.inputs.back().mutableData<float>();
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] *= float(deviations[i / 16]);
  return x;
}

TEST(Range, EachFactorKeepsItsDigits) {
  Model m;
  Value *factors = m.graph.addConstant(Tensor::ofFloats({1, 2, 1, 1}, {1e5, 1e-3}));
  m.output(m.binary(Mul, inputOf(m, {3e-4, 3e4}), factors));
  EXPECT_LT(errorOf(m), 2e-3);
}

TEST(Range, EachKernelKeepsItsDigits) {
  Model m;
  Value *weights = m.graph.addConstant(Tensor::ofFloats({2, 1, 1, 1}, {3e-8, 1}));
  m.output(m.add(ConvOp{same(1), 2}, {inputOf(m, {3e4, 1e-3}), weights}));
  EXPECT_LT(errorOf(m), 2e-3);
}

TEST(Range, SmallWeightsSurviveBesideOneThatIsTooLarge) {
  Model m;
  Value *weights = m.graph.addConstant(Tensor::ofFloats({1, 2, 1, 1}, {2e5, 3e-3}));
  m.output(m.add(ConvOp{same(1)}, {inputOf(m, {3e-4, 3e4}), weights}));
  EXPECT_LT(errorOf(m), 2e-3);
}

TEST(Range, SlopesMayBeHugeOrTiny) {
  for (const double slope : {1e5, 1e-7}) {
    Model m;
    Value *x = m.unary(UnaryFn::Neg, m.unary(UnaryFn::Abs, inputOf(m, {slope > 1 ? 0.1 : 3e4})));
    m.output(m.unary(UnaryFn::LeakyRelu, x, slope));
    EXPECT_LT(errorOf(m), 2e-3) << slope;
  }
}

TEST(Range, BoundsThatFp16CannotReachAreRefused) {
  Model clip, least;
  clip.output(clip.unary(UnaryFn::Clip, inputOf(clip, {1}), 1e5, 1e6));
  EXPECT_TRUE(isRefused([&] { compile(clip.graph); }, "outside fp16's range"));
  Value *bounds = least.graph.addConstant(Tensor::ofFloats({1, 2, 1, 1}, {0, -1e5}));
  least.output(least.binary(Min, inputOf(least, {1, 1}), bounds));
  EXPECT_TRUE(isRefused([&] { compile(least.graph); }, "outside fp16's range"));
}

TEST(Range, AttributesThatFp16CannotReachAreRefused) {
  Model m;
  Value *x = inputOf(m, {1});
  m.output(m.unary(UnaryFn::HardSigmoid, x, 100, -1e5)).output(m.add(LayerNormOp{1, 1e12}, {x}));
  for (const char *words : {"an offset of -100000", "epsilon is 1e+12"})
    EXPECT_TRUE(isRefused([&] { compile(m.graph); }, words));
}

TEST(Range, AMeanHasNoBias) {
  Model m;
  m.output(
      m.add(ReduceOp{ReduceKind::Mean, {2, 3}}, {m.unary(UnaryFn::Abs, m.input({1, 2048, 7, 7}))}));
  const Tensor expected = evaluateGraph(m.graph, m.inputs)[0];
  for (const char *keys : {R"("pdp": true)", R"("pdp": false)"}) {
    const Tensor got = compile(m.graph, {}, configWith("nv_full", keys)).run(m.inputs, {})[0];
    double bias = 0;
    for (int64_t i = 0; i < 2048; ++i)
      bias += (got.numberAt(i) / expected.numberAt(i) - 1) / 2048;
    EXPECT_NEAR(bias, 0, 1e-4) << keys;
  }
}

TEST(Range, NormsDoNotOverflowOrVanish) {
  for (const double deviation : {1e-4, 1.0, 2000.0}) {
    Model m;
    Value *x = inputOf(m, std::vector(512, deviation));
    m.output(m.unary(UnaryFn::Sqrt, m.add(ReduceOp{ReduceKind::Sum, {1}}, {m.binary(Mul, x, x)})));
    EXPECT_LT(errorOf(m), 3e-3) << deviation;
  }
}

TEST(Range, LogarithmsMeetNoZeroOfFp16sMaking) {
  Model guarded, sigmoid, softmax;
  Value *x = guarded.unary(UnaryFn::Relu, inputOf(guarded, {1}));
  guarded.output(guarded.unary(UnaryFn::Log, guarded.binary(Add, x, guarded.scalarFor(x, 1e-10))));
  sigmoid.output(
      sigmoid.unary(UnaryFn::Log, sigmoid.unary(UnaryFn::Sigmoid, inputOf(sigmoid, {20}))));
  softmax.output(
      softmax.unary(UnaryFn::Log, softmax.add(SoftmaxOp{1}, {inputOf(softmax, {15, 15})})));
  for (const Model *m : {&guarded, &sigmoid, &softmax})
    EXPECT_LT(errorOf(*m), 2e-3);
}

TEST(Range, ABatchNormThatCancelsAHugeMeanIsRefused) {
  Model m;
  Value *x = inputOf(m, {1, 1});
  Value *y = m.binary(Add, x, m.scalarFor(x, -300));
  m.output(y);
  EXPECT_LT(errorOf(m), 2e-3) << "a plain sum need not cancel anything";
  y->producer()->origin.opType = "BatchNormalization";
  EXPECT_TRUE(isRefused([&] { compile(m.graph); }, "a mean of about 300"));
}

TEST(Range, AnLrnWhoseSquaresOverflowIsRefused) {
  Model m;
  m.output(m.add(LrnOp{3, 1, 0.75, 1e-6}, {inputOf(m, {1, 1, 1})}));
  EXPECT_TRUE(isRefused([&] { compile(m.graph); }, "sum of squares"));
  EXPECT_LT(errorOf(m.measure()), 4e-3);
}

} // namespace
} // namespace dlac::nvdla_test
