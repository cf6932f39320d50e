// Everyday constructs whose steps leave fp16's range or digits, with a table and without.
#include "analysis/Measurement.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "tests/support/Refusal.h"
#include "tests/unit/nvdla/Inspection.h"
#include "verify/Compare.h"

#include <cmath>

namespace dlac::nvdla_test {
namespace {

using enum BinaryFn;
using enum UnaryFn;

constexpr double kBound = 4e-3;
constexpr char kNeedsTable[] = "give --calibration a table";

class Formula : public Model {
public:
  Value *data(ArrayRef<int64_t> sizes, double deviation, double mean = 0) {
    Value *x = input(sizes);
    for (float &number : inputs.back().mutableData<float>())
      number = float(number * deviation + mean);
    return x;
  }
  Value *with(BinaryFn fn, Value *x, double number) { return binary(fn, x, scalarFor(x, number)); }
  Value *square(Value *x) { return binary(Mul, x, x); }
  Value *sum(Value *x, Ints axes) { return add(ReduceOp{ReduceKind::Sum, std::move(axes)}, {x}); }
  Value *mean(Value *x, Ints axes) { return add(ReduceOp{ReduceKind::Mean, std::move(axes)}, {x}); }
  Value *average(Value *x, int64_t size) {
    return add(PoolOp{PoolKind::Average, Window::dense({size, size})}, {x});
  }

  /// The largest error of an output.
  double error(TargetOptions options = {}) const {
    return errorOf(compile(graph, std::move(options)));
  }
  double errorWithFallback() const {
    PassManager passes;
    return errorOf(compileGraph(graph.clone(), {.fallback = "c"}, passes));
  }
  testing::AssertionResult isRefusedFor(StringRef words) const {
    return isRefused([&] { compile(graph); }, words);
  }

private:
  double errorOf(const CompiledModel &model) const {
    return largestError(model.run(inputs, {}), evaluateGraph(graph, inputs));
  }
};

TEST(Fp16, NormsHoldInAnySpellingAndOverAnyAxes) {
  for (const double deviation : {1e-3, 1.0, 9000.0})
    for (const Ints &axes : {Ints{1}, {2, 3}, {0, 2, 3}}) {
      Formula f;
      Value *x = f.data({2, 24, 6, 6}, deviation, deviation), *mean = f.mean(x, axes);
      Value *d = f.binary(Sub, x, mean), *squares = f.sum(f.square(d), axes);
      Value *variance = f.mean(f.square(d), axes);
      Value *moments = f.binary(Sub, f.mean(f.square(x), axes), f.square(mean));
      f.output(f.binary(Div, d, f.unary(Sqrt, f.with(Add, variance, 1e-6))))
          .output(f.binary(Mul, d, f.with(Pow, f.with(Add, moments, 1e-9), -0.5)))
          .output(f.binary(Div, d, f.with(Max, f.unary(Sqrt, squares), 1e-12)))
          .output(f.binary(Div, d, f.with(Add, f.unary(Sqrt, f.with(Div, squares, 35)), 1e-5)))
          .output(f.unary(Sqrt, variance));
      EXPECT_LT(f.error(), kBound) << deviation << " over " << joined(axes);
    }
}

TEST(Fp16, MagnitudesAndCosinesHoldWithoutFusion) {
  for (const double deviation : {1e-3, 9000.0}) {
    Formula f;
    Value *a = f.data({1, 8, 6, 6}, deviation, deviation), *b = f.data({1, 8, 6, 6}, 1, 1);
    const auto length = [&](Value *x) { return f.unary(Sqrt, f.sum(f.square(x), {1})); };
    f.output(f.unary(Sqrt, f.binary(Add, f.square(a), f.square(b))))
        .output(f.binary(Div, f.sum(f.binary(Mul, a, b), {1}), f.binary(Mul, length(a), length(b))))
        .output(f.with(Pow, f.mean(f.with(Pow, f.unary(Abs, a), 3), {2, 3}), 1 / 3.0));
    EXPECT_LT(f.error({{"-O", "0"}}), kBound) << deviation;
  }
}

TEST(Fp16, ALogMelSpectrumHoldsFor16BitSamples) {
  Formula f;
  Value *x = f.data({12, 64}, 5000);
  Value *power = f.binary(Add, f.square(f.dense(x, 32)), f.square(f.dense(x, 32)));
  Tensor bank = f.noise({32, 8});
  for (float &weight : bank.mutableData<float>())
    weight = std::max(weight, 0.0F);
  f.output(f.unary(Log, f.with(Add, f.add(MatMulOp{}, {power, f.graph.addConstant(bank)}), 1e-10)));
  EXPECT_LT(f.error(), 1e-3);
}

TEST(Fp16, ASoftmaxHoldsWhenWrittenOut) {
  for (const double mean : {-20.0, 0.0, 20.0}) {
    Formula f;
    Value *x = f.data({8, 20}, 4, mean);
    // Numbers that fp16 holds, so that the error is the formula's.
    for (float &score : f.inputs[0].mutableData<float>())
      score = std::round(score * 32) / 32;
    Value *e = f.unary(Exp, x), *total = f.sum(e, {1});
    f.output(f.binary(Div, e, total))
        .output(f.binary(Mul, e, f.unary(Reciprocal, f.with(Add, total, 1e-12))))
        .output(f.unary(Log, total));
    EXPECT_LT(f.error(), kBound) << mean;
  }
}

TEST(Fp16, ATableKeepsASoftmaxOfScoresFarApart) {
  Formula f;
  Value *x = f.data({8, 4}, 3000);
  Value *e = f.unary(Exp, f.binary(Sub, x, f.add(ReduceOp{ReduceKind::Max, {1}}, {x})));
  f.output(f.binary(Div, e, f.sum(e, {1}))).measure();
  EXPECT_LT(f.error(), kBound);
}

TEST(Fp16, AMaskedScoreDoesNotDrownTheOthers) {
  Formula f;
  Value *x = f.data({6, 4}, 1, -6);
  for (size_t row = 0; row < 6; ++row)
    f.inputs[0].mutableData<float>()[4 * row] = 15;
  Value *e =
      f.binary(Mul, f.unary(Exp, x), f.graph.addConstant(Tensor::ofFloats({1, 4}, {0, 1, 1, 1})));
  f.output(f.binary(Div, e, f.sum(e, {1})));
  EXPECT_LT(f.error(), kBound);
}

TEST(Fp16, NormsHoldWithMasksWeightsAndTensorsForEpsilon) {
  Formula f;
  Value *x = f.data({4, 1024}, 400), *weights = f.data({4, 1024}, 1, 2), *squares = f.square(x);
  f.output(f.unary(Sqrt,
                   f.binary(Div, f.sum(f.binary(Mul, squares, weights), {1}), f.sum(weights, {1}))))
      .output(f.binary(Div, x,
                       f.unary(Sqrt, f.binary(Add, f.mean(squares, {1}), f.data({1, 1}, 0, 0.01)))))
      .output(f.binary(Div, x, f.with(Add, f.sum(f.unary(Abs, x), {1}), 1e-12)));
  EXPECT_LT(f.error(), kBound);
}

TEST(Fp16, ProductsThatNothingShrinksStayAsTheyAre) {
  Formula f;
  Value *a = f.data({1, 16, 4, 4}, 1), *b = f.data({1, 16, 4, 4}, 1);
  f.output(f.mean(f.binary(Sub, f.binary(Mul, a, b), f.square(b)), {2, 3}));
  EXPECT_LT(f.error(), kBound);
  EXPECT_LT(Inspection(f).operations.size(), 6);
}

TEST(Fp16, AMaskHoldsWithATableAndWithout) {
  for (const float masked : {-1e9F, -INFINITY}) {
    Formula f;
    Value *mask = f.graph.addConstant(Tensor::ofFloats({1, 4}, {0, masked, 0, masked}));
    Value *scores = f.binary(Add, f.data({6, 4}, 1), mask);
    f.output(f.add(SoftmaxOp{1}, {f.with(Max, scores, -3e38)}))
        .output(f.add(ReduceOp{ReduceKind::Max, {1}}, {scores}));
    EXPECT_LT(f.error(), kBound);
    f.measure();
    EXPECT_LT(f.error(), kBound);
  }
}

TEST(Fp16, LrnHoldsForLargeActivations) {
  const auto errorFor = [](int64_t side, double deviation, bool measures) {
    Formula f;
    Value *x = f.conv(f.data({1, 48, side, side}, deviation), 48, same(1));
    f.output(f.add(LrnOp{5, 1e-4, 0.75, 1}, {x}));
    if (measures)
      f.measure();
    EXPECT_EQ(Inspection(f).all<nvdla::CdpOp>().empty(), deviation > 2000);
    return f.error();
  };
  EXPECT_LT(errorFor(4, 12000, false), kBound);
  EXPECT_LT(errorFor(32, 1000, false), kBound);
  EXPECT_LT(errorFor(32, 12000, true), kBound);
}

TEST(Fp16, LrnKeepsItsDigitsForOrdinaryActivations) {
  Formula f;
  f.output(f.add(LrnOp{3, 0.1, 0.75, 1}, {f.data({1, 6, 12, 12}, 2)}));
  EXPECT_LT(f.error(), 8e-4);
}

TEST(Fp16, WinogradHoldsWhereverDirectModeDoes) {
  Formula f;
  Value *x = f.unary(Relu, f.conv(f.data({1, 32, 12, 12}, 3000, 15000), 32, same(3)));
  Value *y = f.unary(Relu, f.binary(Add, f.conv(x, 32, same(3), 32), x));
  f.output(f.conv(f.with(Min, y, 40000), 4, same(1)));
  const std::vector<nvdla::ConvOp> convs = Inspection(f).convs();
  EXPECT_EQ(convs[0].convMode, nvdla::ConvMode::Direct) << "nothing can scale a port";
  EXPECT_EQ(convs[1].convMode, nvdla::ConvMode::Winograd);
  EXPECT_LT(f.error(), 2e-3);
}

TEST(Fp16, ATableRescalesWhatOverflowsOrVanishes) {
  for (const double size : {1e-9, 1e7}) {
    Formula f;
    Value *x = f.data({1, 8, 6, 6}, size), *y = f.unary(Relu, f.conv(x, 8, same(3)));
    Value *positive = f.with(Add, f.unary(Abs, x), size);
    f.output(f.binary(Mul, y, x))
        .output(f.binary(Div, x, positive))
        .output(f.unary(Log, positive))
        .output(f.unary(Tanh, f.with(Div, f.with(Min, x, size), size)))
        .output(f.add(LayerNormOp{2, size * size}, {x}));
    f.measure();
    EXPECT_LT(f.error(), kBound) << size;
    EXPECT_LT(f.errorWithFallback(), kBound) << size;
  }
}

TEST(Fp16, ATableCentresAnInputAtItsPort) {
  Formula f;
  Value *x = f.data({16, 4}, 2, 2015);
  f.output(f.unary(Relu, f.dense(f.with(Div, f.with(Sub, x, 2015), 3), 8)));
  EXPECT_TRUE(f.isRefusedFor("takes off a mean of about 672"));
  f.measure();
  EXPECT_LT(f.error(), 1e-3);
}

TEST(Fp16, ATableFitsALookupTableToItsOperands) {
  Formula f;
  f.output(f.unary(Silu, f.data({8, 64}, 0.002))).output(f.unary(Sin, f.data({8, 64}, 2)));
  EXPECT_TRUE(f.isRefusedFor("the lookup table for sin holds for operands up to"));
  f.measure();
  EXPECT_LT(f.error(), 1.5e-3);
}

TEST(Fp16, ABoundedAngleNeedsNoTable) {
  Formula f;
  f.output(f.unary(Sin, f.dense(f.unary(Tanh, f.data({8, 4}, 1)), 8)));
  EXPECT_LT(f.error(), 5e-3);
}

TEST(Fp16, WhatCancelsIsRefusedOrLeftToTheCpu) {
  Formula f;
  Value *x = f.data({1, 3, 12, 12}, 0.02, 0.8);
  Value *variance = f.binary(Sub, f.average(f.square(x), 3), f.square(f.average(x, 3)));
  f.output(f.conv(f.with(Mul, variance, 1000), 8, same(3)));
  EXPECT_TRUE(f.isRefusedFor("may cancel in fp16; give --calibration"));
  EXPECT_LT(f.errorWithFallback(), kBound);
  f.measure();
  EXPECT_TRUE(f.isRefusedFor("needs more digits than fp16 has"));
  EXPECT_LT(f.errorWithFallback(), kBound);
  EXPECT_FALSE(f.graph.outputs()[0].value->measured->needsFp32) << "the rest stays on the device";
}

TEST(Fp16, WhatRestsOnUnknownRangesIsRefused) {
  Formula ratio, guarded, price;
  Value *x = ratio.data({8, 4}, 1);
  ratio.output(ratio.unary(Log, ratio.binary(Sub, ratio.square(x), ratio.data({8, 4}, 1))));
  x = guarded.data({8, 4}, 1);
  guarded.output(guarded.binary(Div, x, guarded.with(Add, guarded.unary(Abs, x), 1e-8)));
  price.output(price.with(Div, price.data({8, 4}, 1), 3e5));
  for (const Formula *f : {&ratio, &guarded, &price})
    EXPECT_TRUE(f->isRefusedFor(kNeedsTable));
}

TEST(Fp16, ANanThatCalibrationSawStaysOnTheCpu) {
  Formula f;
  Value *x = f.data({1, 2, 8, 8}, 1);
  f.inputs[0].mutableData<float>()[5] = NAN;
  f.output(f.conv(x, 2, same(3), 2));
  f.measure();
  EXPECT_TRUE(f.isRefusedFor("tensor 'x0' held NaN in calibration"));
  EXPECT_LT(f.errorWithFallback(), kBound);
}

} // namespace
} // namespace dlac::nvdla_test
