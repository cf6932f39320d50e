// Norms, Softmax, attention and quotients on the integer engines.
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "support/system/Process.h"
#include "tests/unit/nvdla/Inspection.h"
#include "tests/unit/nvdla/Int8Harness.h"
#include "verify/Compare.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla_test {
namespace {

/// The relative L2 error on nv_small, with no task of the runtime. A runner must agree to the byte.
double errorOnNvSmall(const CompiledModel &compiled, const Graph &reference, const Model &model) {
  const Tensors got = compiled.run(model.inputs, {.threads = 1});
  if (const char *runner = std::getenv("DLAC_TEST_RUNNER")) {
    EXPECT_TRUE(compiled.run(model.inputs, {.runner = splitCommand(runner)}) == got);
  }
  return relativeError(got.front(), evaluateGraph(reference, model.inputs, {.threads = 1}).front());
}

double calibratedError(const Model &model, StringRef config = "nv_small") {
  return errorOnNvSmall(calibrated(model, config), model.graph, model);
}

/// In steps of the result, against the model's own roundings.
double quantizedSteps(const Model &model) {
  const std::unique_ptr<Graph> graph = quantized(model, ElementType::U8);
  const double step = graph->outputs().front().value->producer()->input(1)->constant()->numberAt(0);
  return largestDifference(
             compileInInt8(*graph, "nv_small").run(model.inputs, {.threads = 1}).front(),
             evaluateGraph(*graph, model.inputs, {.threads = 1}).front()) /
         step;
}

Value *scaled(Model &model, Value *x, double factor) {
  return model.binary(BinaryFn::Mul, x, model.scalarFor(x, factor));
}

TEST(IntegerNorms, HoldForEachArrangementOfRows) {
  struct Case {
    Ints sizes;
    int64_t axis;
    bool hasScale;
  };
  for (const auto &[sizes, axis, hasScale] : {Case{{1, 9, 40}, 2, true},
                                              {{5, 21}, 1, false},
                                              {{2, 12, 9, 11}, 2, false},
                                              {{1, 3, 70, 66}, 2, false},
                                              {{2, 6, 5, 5}, 1, false},
                                              {{2, 6, 5, 5}, 1, true}})
    for (const bool subtractsMean : {true, false}) {
      Model model;
      Value *x = model.input(sizes);
      x = model.binary(BinaryFn::Add, x, model.scalarFor(x, 0.7));
      const ArrayRef<int64_t> row = ArrayRef<int64_t>(sizes).drop_front(axis);
      SmallVector<Value *> operands{x};
      if (hasScale)
        operands.append({model.constant(row), model.constant(row, 0.5)});
      model.output(model.add(LayerNormOp{axis, 1e-5, subtractsMean}, operands));
      SCOPED_TRACE(text(joined(sizes), " from ", axis, " ", subtractsMean));
      EXPECT_LT(calibratedError(model), 0.02);
      // Deviations may be twice as large as the operand, so they have twice its step.
      EXPECT_LT(quantizedSteps(model), 3.5);
    }
}

TEST(IntegerNorms, FindGroupsAmongTheLanes) {
  Model model;
  Value *x = model.conv(model.input({2, 4, 10, 10}), 24, same(3));
  x = model.add(ReshapeOp{{2, 4, 6, 10, 10}}, {x});
  x = model.add(ReshapeOp{{2, 24, 10, 10}}, {model.add(LayerNormOp{2, 1e-5}, {x})});
  x = model.binary(BinaryFn::Mul, x, model.constant({1, 24, 1, 1}));
  model.output(model.binary(BinaryFn::Add, x, model.constant({1, 24, 1, 1})));
  EXPECT_LT(calibratedError(model), 0.035);
  EXPECT_LT(calibratedError(model, "nv_large"), 0.035);
}

TEST(IntegerNorms, FollowRowsOfEverySizeAndAnyEpsilon) {
  for (const double epsilon : {0.0, 0.02, 50.0}) {
    Model model;
    Value *x = model.input({8, 64});
    for (const auto &item : llvm::enumerate(model.inputs[0].mutableData<float>()))
      item.value() /= 1 + std::floor(float(item.index()) / 64);
    model.output(model.add(LayerNormOp{1, epsilon, false}, {x}));
    EXPECT_LT(calibratedError(model), 0.03) << epsilon;
  }
}

TEST(IntegerNorms, ReadAnOperandWithUnitsForEachChannel) {
  Model model;
  Tensor units = Tensor::filled({ElementType::F32, {1, 48}}, 0.5);
  Tensor scales = Tensor::filled({ElementType::F32, {48}}, 1);
  units.setNumber(7, 20);
  scales.setNumber(7, 0.025);
  scales.setNumber(9, 0);
  Value *x = model.binary(BinaryFn::Mul, model.input({30, 48}), model.graph.addConstant(units));
  model.output(model.add(LayerNormOp{1, 1e-6},
                         {x, model.graph.addConstant(scales), model.constant({48}, 0.2)}));
  EXPECT_LT(calibratedError(model), 0.04);
}

TEST(IntegerSoftmax, IsWithinTwoStepsOfAQuantisedModel) {
  for (const auto &[sizes, axis] : {std::pair(Ints{1, 10}, 1),
                                    {{40, 3}, 1},
                                    {{3, 1000}, 1},
                                    {{1, 21, 6, 7}, 1},
                                    {{2, 16, 9}, 2}})
    for (const bool logarithm : {false, true})
      for (const double spread : {0.5, 5.0}) {
        Model model;
        model.output(
            model.add(SoftmaxOp{axis, logarithm}, {scaled(model, model.input(sizes), spread)}));
        EXPECT_LT(quantizedSteps(model), 2.5) << joined(sizes) << " " << logarithm << " " << spread;
      }
}

TEST(IntegerSoftmax, AddsUpARowThatIsLongerThanAKernel) {
  Model model;
  model.output(model.add(SoftmaxOp{1}, {model.input({1, 16400})}));
  EXPECT_LT(calibratedError(model), 0.03);
}

TEST(EngineSoftmax, LeavesNoTaskToTheRuntime) {
  Model model;
  model.output(model.add(SoftmaxOp{1}, {model.input({1, 21, 224, 224})}));
  const Inspection inspection(model);
  EXPECT_EQ(inspection.loadable.tasks.size(), 1U);
  EXPECT_LT(inspection.operations.size(), 200U);
}

/// All keys share a large part, which shifts each row of logits by its own amount.
void growAttention(Model &model, int64_t queries, int64_t keys, double shared,
                   std::optional<float> mask = {}) {
  constexpr int64_t kHeads = 2, kDepth = 16;
  Value *q = model.input({kHeads, queries, kDepth}), *k = model.input({kHeads, keys, kDepth});
  k = model.binary(BinaryFn::Add, k, model.scalarFor(k, shared));
  Value *logits = scaled(model, model.add(MatMulOp{.transposeB = true}, {q, k}), 0.4);
  if (mask) {
    Tensor bias = model.noise({1, queries, keys}, 3);
    for (int64_t i = 1; i < bias.elementCount(); i += 3)
      bias.setNumber(i, *mask);
    logits = model.binary(BinaryFn::Add, logits, model.graph.addConstant(bias));
  }
  Value *scores = model.add(SoftmaxOp{2}, {logits});
  model.output(model.add(MatMulOp{}, {scores, model.input({kHeads, keys, kDepth})}));
}

TEST(Attention, KeepsSmallScoresAndWideLogitsInInt8) {
  for (const auto &[queries, keys, shared] :
       {std::tuple(20, 20, 0.0), {9, 250, 5.0}, {1, 33, 5.0}}) {
    Model model;
    growAttention(model, queries, keys, shared);
    EXPECT_TRUE(matchesReference(model));
    for (const char *config : {"nv_small", "nv_full"})
      EXPECT_LT(calibratedError(model, config), 0.06) << keys << " " << config;
    EXPECT_EQ(faultOf(calibrated(model, "nv_small"), model.graph, model), "");
  }
}

TEST(Attention, TakesAConstantBiasAndMaskInInt8) {
  for (const auto &[queries, shared, mask] :
       {std::tuple(20, 0.0, -100.0F), {20, 5.0, -INFINITY}, {1, 5.0, -1e9F}}) {
    Model model;
    growAttention(model, queries, 30, shared, mask);
    EXPECT_LT(calibratedError(model), 0.06) << mask;
  }
}

TEST(Attention, KeepsValuesThatShareALayerWithLargerKeys) {
  constexpr int64_t kTokens = 12, kWidth = 16;
  Model model;
  Tensor weights = model.noise({3, kWidth * kWidth}, 0.25);
  for (float &ofValues : weights.mutableData<float>().take_back(kWidth * kWidth))
    ofValues /= 40;
  Value *all = model.add(MatMulOp{.transposeB = true},
                         {model.input({kTokens, kWidth}),
                          model.graph.addConstant(weights.reshaped({3 * kWidth, kWidth}))});
  all = model.add(TransposeOp{{1, 0, 2}}, {model.add(ReshapeOp{{kTokens, 3, kWidth}}, {all})});
  const auto part = [&](int64_t index) {
    return model.add(SliceOp{{index, 0, 0}, {1, kTokens, kWidth}, {1, 1, 1}}, {all});
  };
  Value *logits = scaled(model, model.add(MatMulOp{.transposeB = true}, {part(0), part(1)}), 0.25);
  model.output(model.add(MatMulOp{}, {model.add(SoftmaxOp{2}, {logits}), part(2)}));
  EXPECT_LT(calibratedError(model), 0.05);
}

TEST(ResidualSums, CarryTheirRemainders) {
  Model model;
  Value *x = model.input({24, 32});
  for (int block = 0; block < 16; ++block) {
    Value *branch = model.add(
        MatMulOp{}, {model.add(LayerNormOp{1, 1e-5}, {x}), model.constant({32, 32}, 0.01)});
    x = model.binary(BinaryFn::Add, x, branch);
  }
  model.output(x);
  const CompiledModel plain = calibrated(model, "nv_small", {{"--carry-remainders", "off"}});
  EXPECT_LT(calibratedError(model), 0.6 * errorOnNvSmall(plain, model.graph, model));
  EXPECT_EQ(faultOf(calibrated(model, "nv_small"), model.graph, model), "");
}

TEST(IntegerQuotients, TakeDivisorsOfEitherSignAndAnyShape) {
  for (const Ints &sizes : {Ints{1, 12, 5, 5}, {1, 1, 5, 5}, {1, 12, 1, 1}})
    for (const double centre : {2.5, -4.0}) {
      Model model;
      Value *dividend = model.input({1, 12, 5, 5}), *divisor = model.input(sizes);
      divisor = model.binary(BinaryFn::Add, divisor, model.scalarFor(divisor, centre));
      model.output(model.binary(BinaryFn::Div, dividend, divisor));
      EXPECT_LT(calibratedError(model), 0.025) << joined(sizes) << " " << centre;
      EXPECT_LT(quantizedSteps(model), 1.5) << joined(sizes) << " " << centre;
    }
}

} // namespace
} // namespace dlac::nvdla_test
