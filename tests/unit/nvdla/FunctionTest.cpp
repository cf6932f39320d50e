// Functions of one value: tables, chains of operators, and Newton's method.
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "targets/nvdla/ir/sdp/Lut.h"
#include "tests/unit/nvdla/Inspection.h"
#include "verify/Compare.h"

#include <cmath>

namespace dlac::nvdla_test {
namespace {

using nvdla::backend::fitTables;
using nvdla::backend::LutFit;
using enum UnaryFn;

/// The largest relative error of the operator over inputs of these sizes.
double errorOver(ArrayRef<double> deviations, const Op &op) {
  Model m;
  for (const double deviation : deviations) {
    m.inputs.push_back(m.noise({2, 20, 5, 6}, deviation));
    m.output(m.add(op, {m.graph.addInput(text("x", deviation), m.inputs.back().type())}));
  }
  const Tensors got = compile(m.graph).run(m.inputs, {}),
                expected = evaluateGraph(m.graph, m.inputs);
  double worst = 0;
  for (size_t i = 0; i < got.size(); ++i)
    worst = std::max(worst, relativeError(got[i], expected[i]));
  return worst;
}

TEST(Functions, NormalisationsHoldForSmallAndLargeInputs) {
  for (const double alpha : {1e-4, 0.02, 1.0})
    EXPECT_LT(errorOver({0.1, 5, 100}, LrnOp{5, alpha, 0.75, 1}), 4e-3) << alpha;
  for (const int64_t axis : {1, 3}) {
    EXPECT_LT(errorOver({1e-3, 1, 5000}, LayerNormOp{axis, 1e-5}), 3e-3) << axis;
    EXPECT_LT(errorOver({1e-3, 1, 5000}, LayerNormOp{axis, 0, false}), 3e-3) << axis;
    EXPECT_LT(errorOver({0.1, 3, 300}, SoftmaxOp{axis, true}), 2e-3) << axis;
  }
}

TEST(Functions, ANormalisationHoldsWhereTheMeanDwarfsTheDeviation) {
  Model m;
  m.output(m.add(LayerNormOp{2, 1e-5}, {m.input({1, 8, 15, 20})}));
  // Numbers that fp16 holds.
  for (float &value : m.inputs[0].mutableData<float>())
    value = 3 + std::round(4 * value) / 256;
  EXPECT_TRUE(matchesReference(m));
  EXPECT_LT(
      relativeError(compile(m.graph).run(m.inputs, {})[0], evaluateGraph(m.graph, m.inputs)[0]),
      3e-3);
}

TEST(Functions, FractionalPowersHoldFromZeroUp) {
  for (const double exponent : {1 / 3.0, 0.5, 2.2, -0.5, -0.75})
    for (const double deviation : {0.05, 1.0, 50.0}) {
      Model m;
      m.inputs.push_back(m.noise({1, 16, 8, 8}, deviation));
      for (float &value : m.inputs[0].mutableData<float>())
        value = float(exponent > 0 ? std::max(value, 0.0F) : std::abs(value) + deviation / 20);
      Value *x = m.graph.addInput("x", m.inputs[0].type());
      m.output(m.binary(BinaryFn::Pow, x, m.scalarFor(x, exponent)));
      EXPECT_LT(
          relativeError(compile(m.graph).run(m.inputs, {})[0], evaluateGraph(m.graph, m.inputs)[0]),
          5e-3)
          << exponent << " of " << deviation;
    }
}

TEST(Functions, NegativePowersAndThresholdsRun) {
  Model m;
  Value *x = m.input({1, 20, 3, 4});
  for (float &value : m.inputs[0].mutableData<float>())
    value = std::floor(4 * value) / 4 + 0.125F;
  m.output(m.binary(BinaryFn::Pow, x, m.scalarFor(x, -3)))
      .output(m.unary(ThresholdedRelu, x, 0.375));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Functions, PoolingAcrossChannelsRunsAsPyTorchExportsIt) {
  Model m;
  const Window window{{5, 1, 1}, {1, 1, 1}, {1, 1, 1}, {2, 0, 0}, {2, 0, 0}};
  m.output(m.add(PoolOp{PoolKind::Average, window, false, true}, {m.input({2, 1, 9, 3, 4})}));
  EXPECT_TRUE(matchesReference(m));
}

TEST(Functions, ComparisonsSelect) {
  for (const BinaryFn fn : {BinaryFn::Less, BinaryFn::LessOrEqual, BinaryFn::Equal}) {
    Model m;
    Value *a = m.input({1, 20, 3, 4}), *b = m.input({1, 20, 1, 4});
    // In coarse steps, so that there are ties and rounding makes no more.
    for (Tensor &input : m.inputs)
      for (float &value : input.mutableData<float>())
        value = std::round(2 * value) / 1024;
    m.output(
        m.add(SelectOp{}, {m.binary(fn, a, b), m.input({1, 20, 3, 4}), m.constant({1, 1, 3, 1})}));
    EXPECT_TRUE(matchesReference(m)) << spelling(fn).str();
  }
}

TEST(Functions, ActivationsHoldForSmallAndLargeInputs) {
  for (const UnaryFn fn : {Sigmoid, Tanh, Silu, HardSwish, Gelu, Elu, Softplus, Mish, Erf}) {
    Model m;
    for (const double deviation : {0.3, 1.0, 4.0, 300.0}) {
      m.inputs.push_back(m.noise({1, 16, 8, 8}, deviation));
      m.output(m.unary(fn, m.graph.addInput(text("x", deviation), m.inputs.back().type()), 1));
    }
    const Tensors got = compile(m.graph).run(m.inputs, {}),
                  expected = evaluateGraph(m.graph, m.inputs);
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_LT(relativeError(got[i], expected[i]), 4e-3) << spelling(fn).str() << ", input " << i;
  }
}

TEST(Functions, RefinedOnesKeepTheirDigitsAcrossFp16sRange) {
  for (const UnaryFn fn : {Reciprocal, Sqrt, Log}) {
    Model m;
    Value *x = m.input({1, 16, 8, 8});
    for (float &value : m.inputs[0].mutableData<float>())
      value = std::exp2(7.5F * value) * (fn == Reciprocal && m.random() % 2 ? -1.0F : 1.0F);
    EXPECT_TRUE(matchesReference(m.output(m.unary(fn, x))));
    const Tensor got = compile(m.graph).run(m.inputs, {})[0],
                 expected = evaluateGraph(m.graph, m.inputs)[0];
    double worst = 0;
    for (int64_t i = 0; i < got.elementCount(); ++i) {
      const double size = std::max(std::abs(expected.numberAt(i)), fn == Log ? 2.0 : 0.0);
      worst = std::max(worst, std::abs(got.numberAt(i) - expected.numberAt(i)) / size);
    }
    EXPECT_LT(worst, 2.5e-3) << spelling(fn).str();
  }
}

TEST(Functions, AnExponentialKeepsItsDigitsWhereItIsSmall) {
  for (const float centre : {-7.0F, 0.0F, 7.0F}) {
    Model m;
    m.output(m.unary(Exp, m.unary(Neg, m.input({1, 16, 8, 8}))));
    // Numbers that fp16 holds, so that the error is the table's.
    for (float &value : m.inputs[0].mutableData<float>())
      value = centre + std::round(128 * value) / 128;
    EXPECT_LT(
        relativeError(compile(m.graph).run(m.inputs, {})[0], evaluateGraph(m.graph, m.inputs)[0]),
        2e-3)
        << centre;
  }
}

TEST(Functions, DivisionByATensorIsAReciprocalAndAProduct) {
  Model m;
  Value *x = m.input({1, 20, 3, 4}), *y = m.input({1, 20, 1, 1});
  EXPECT_TRUE(matchesReference(m.output(m.binary(BinaryFn::Div, x, y))));
}

TEST(Functions, ChainThatBranchesIsOneTable) {
  Model m;
  Value *x = m.input({1, 16, 8, 8});
  Value *gate = m.unary(Sigmoid, m.binary(BinaryFn::Mul, x, m.scalarFor(x, 1.7)));
  m.output(m.binary(BinaryFn::Sub, m.unary(Cos, gate), m.unary(Tanh, x)));
  EXPECT_TRUE(matchesReference(m));
  EXPECT_EQ(Inspection(m).operations.size(), 1);
}

TEST(Functions, FitReportsTheErrorThatItHas) {
  const LutFit fit = fitTables([](double x) { return std::sin(x); }, {});
  double worst = 0;
  for (int i = -8000; i <= 8000; ++i)
    worst = std::max(worst, std::abs(fit(i / 1000.0) - std::sin(i / 1000.0)));
  EXPECT_LE(worst, fit.error);
  EXPECT_LT(fit.error, 0.01);
  EXPECT_GT(fit.errorAnywhere, 0.5);
  EXPECT_GE(fit.usableMagnitude, 8);
}

} // namespace
} // namespace dlac::nvdla_test
