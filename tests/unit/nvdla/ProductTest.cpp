// Products whose weights are computed.
#include "ir/ops/MatMul.h"
#include "ir/text/Text.h"
#include "tests/unit/nvdla/Inspection.h"
#include "tests/unit/nvdla/Int8Harness.h"
#include "tests/unit/nvdla/RandomGraph.h"

#include <cmath>

namespace dlac::nvdla_test {
namespace {

int64_t anyOf(Model &model, ArrayRef<int64_t> choices) {
  return choices[model.random() % choices.size()];
}

/// Half of them have no negative numbers, and so a zero point at the end of the range.
Value *factor(Model &model, ArrayRef<int64_t> sizes) {
  Value *x = model.input(sizes);
  return model.random() % 2 ? x : model.unary(UnaryFn::Relu, x);
}

/// Keeps results near 1.
void outputMean(Model &model, Value *sum, int64_t terms) {
  model.output(model.binary(BinaryFn::Mul, sum, model.scalarFor(sum, 1 / std::sqrt(terms))));
}

void growMatrixProduct(Model &model) {
  const auto side = [&] { return anyOf(model, {1, 3, 8, 17, 32, 70}); };
  const int64_t rows = side(), depth = side(), columns = side();
  const MatMulOp op{model.random() % 2 == 0, model.random() % 2 == 0};
  const int64_t outer = anyOf(model, {1, 2}), inner = anyOf(model, {1, 3});
  const auto operand = [&](int64_t height, int64_t width, bool transposed) {
    const Ints sizes{anyOf(model, {1, outer, outer}), anyOf(model, {1, inner, inner}),
                     transposed ? width : height, transposed ? height : width};
    return !model.inputs.empty() && model.random() % 6 == 0 ? model.constant(sizes)
                                                            : factor(model, sizes);
  };
  Value *a = operand(rows, depth, op.transposeA), *b = operand(depth, columns, op.transposeB);
  outputMean(model, model.add(op, {a, b}), depth);
}

void growComputedConvolution(Model &model) {
  const int64_t groups = anyOf(model, {1, 1, 2, 6, 16}), channels = anyOf(model, {1, 3, 8, 20});
  const int64_t kernels = anyOf(model, {1, 2, 9}), kernel = anyOf(model, {1, 2, 3});
  const int64_t side = anyOf(model, {kernel, 5}), pad = anyOf(model, {0, 1});
  const int64_t stride = anyOf(model, {1, 2});
  const Window window{{kernel, kernel}, {stride, stride}, {1, 1}, {pad, pad}, {0, 0}};
  Value *x = factor(model, {anyOf(model, {1, 2}), groups * channels, side + pad, side + pad});
  Value *bias = model.constant({groups * kernels});
  Value *y =
      model.random() % 4 == 0
          ? model.add(ConvTransposeOp{window, groups},
                      {x, factor(model, {groups * channels, kernels, kernel, kernel}), bias})
          : model.add(ConvOp{window, groups},
                      {x, factor(model, {groups * kernels, channels, kernel, kernel}), bias});
  outputMean(model, y, channels * kernel * kernel);
}

void forEachProduct(llvm::function_ref<std::string(const Model &)> findFault) {
  for (const uint64_t seed : testSeeds(16)) {
    Model model(seed);
    (seed % 2 ? growMatrixProduct : growComputedConvolution)(model);
    std::string fault;
    try {
      fault = findFault(model);
    } catch (const Error &error) {
      fault = error.what();
    }
    EXPECT_EQ(fault, "") << "seed " << seed << "\n"
                         << printGraph(model.graph, PrintedConstants::Small);
  }
}

TEST(Products, MatchTheReferenceInFp16) {
  forEachProduct(
      [](const Model &model) -> std::string { return matchesReference(model).message(); });
}

TEST(Products, MatchTheReferenceInInt8) {
  for (const char *config : {"nv_small", "nv_large"})
    forEachProduct(
        [&](const Model &model) { return faultOf(calibrated(model, config), model.graph, model); });
}

TEST(Products, RoundAsAQuantisedModelDoes) {
  forEachProduct([](const Model &model) -> std::string {
    return roundsAsTheModel(model, ElementType::U8, "nv_small").message();
  });
}

TEST(Products, NeedNoOptimization) {
  Model model;
  growMatrixProduct(model);
  EXPECT_TRUE(matchesReference(model, {{"-O", "0"}}));
}

TEST(Products, SumKernelsThatAreDeeperThanTheBuffer) {
  Model model;
  Value *x = model.input({1, 12, 9000});
  outputMean(model, model.add(MatMulOp{.transposeB = true}, {x, model.input({1, 5, 9000})}), 9000);
  EXPECT_TRUE(matchesReference(model));
  EXPECT_EQ(faultOf(calibrated(model, "nv_small"), model.graph, model), "");
}

TEST(Products, CorrelateAnAtomOfChannelsInOneOperation) {
  Model model;
  outputMean(model,
             model.add(ConvOp{Window::dense({5, 5}), 64},
                       {model.input({1, 64, 12, 12}), model.input({64, 1, 5, 5})}),
             25);
  EXPECT_TRUE(matchesReference(model));
  const auto hasFullKernel = [](const nvdla::ConvOp &op) { return op.kernelWidthCsc == 5; };
  EXPECT_EQ(llvm::count_if(Inspection(model).convs(), hasFullKernel), 64 / 16);
}

} // namespace
} // namespace dlac::nvdla_test
