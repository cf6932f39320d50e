// Convolutions and matrix products against their definitions, at sizes around the tiles'.

#include "ir/ops/MatMul.h"
#include "ir/ops/Window.h"
#include "tests/unit/kernels/Tensors.h"

namespace dlac::testing {
namespace {

Ints unflatten(int64_t index, ArrayRef<int64_t> sizes) {
  Ints position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis])
    position[axis] = index % sizes[axis];
  return position;
}

/// -1 if the position is outside.
int64_t flatten(ArrayRef<int64_t> position, ArrayRef<int64_t> sizes) {
  int64_t index = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= sizes[axis])
      return -1;
    index = index * sizes[axis] + position[axis];
  }
  return index;
}

Tensor evaluateOp(const Op &op, ArrayRef<Tensor> operands, int threads = 1) {
  Graph graph;
  SmallVector<Value *> values;
  for (const Tensor &operand : operands)
    values.push_back(graph.addConstant(operand));
  return evaluateNode(graph.addNode(op, values), operands, threads)[0];
}

/// Calls `visit(dense, weight, windowed)` with the indices of each product in a convolution whose
/// windows slide over `windowed`, one for each element of `dense`.
template <class Visit>
void forEachProduct(const Window &window, int64_t groups, const Ints &dense, const Ints &weights,
                    const Ints &windowed, Visit visit) {
  const int64_t depth = product(weights) / weights[0];
  for (int64_t i = 0; i < product(dense); ++i) {
    const Ints at = unflatten(i, dense);
    for (int64_t w = at[1] * depth; w < (at[1] + 1) * depth; ++w) {
      const Ints tap = unflatten(w, weights);
      Ints source = {at[0], at[1] / (dense[1] / groups) * weights[1] + tap[1]};
      for (int64_t a = 0; a < window.rank(); ++a)
        source.push_back(at[a + 2] * window.strides[a] + tap[a + 2] * window.dilations[a] -
                         window.padsBegin[a]);
      if (const int64_t index = flatten(source, windowed); index >= 0)
        visit(i, w, index);
    }
  }
}

struct ConvCase {
  Window window;
  int64_t groups = 1;
  Tensor x, weights, bias;
};

ConvCase randomConv(unsigned seed, bool transposed) {
  std::mt19937 random(seed);
  const auto pick = [&](std::vector<int64_t> choices) {
    return choices[random() % choices.size()];
  };
  ConvCase c{.groups = pick({1, 1, 2})};
  const int64_t rank = pick({1, 2, 2, 3});
  const int64_t channels = rank == 1 ? pick({1, 23, 65}) : pick({1, 3, 8});
  const int64_t filters = rank == 1 ? pick({1, 4, 17}) : pick({1, 5});
  Ints x = {pick({1, 2}), channels * c.groups};
  Ints weights =
      transposed ? Ints{channels * c.groups, filters} : Ints{filters * c.groups, channels};
  for (int64_t axis = 0; axis < rank; ++axis) {
    c.window.kernel.push_back(pick({1, 2, rank == 3 ? 1 : 3}));
    c.window.strides.push_back(pick({1, 2}));
    c.window.dilations.push_back(pick({1, 2}));
    c.window.padsBegin.push_back(pick({0, 1}));
    c.window.padsEnd.push_back(pick({transposed ? -1 : 0, 1}));
    x.push_back(rank == 1 ? pick({5, 16, 19}) : rank == 2 ? pick({5, 6}) : 3);
    weights.push_back(c.window.kernel.back());
  }
  const ElementType element = seed % 4 == 0   ? ElementType::I32
                              : seed % 4 == 1 ? ElementType::F64
                                              : ElementType::F32;
  c.x = randomTensor({element, toShape(x)}, random);
  c.weights = randomTensor({element, toShape(weights)}, random);
  c.bias = randomTensor({element, {filters * c.groups}}, random);
  return c;
}

Numbers biasOf(const Tensor &y, const Tensor &bias) {
  Numbers sums;
  for (int64_t i = 0; i < y.elementCount(); ++i)
    sums.push_back(bias.numberAt(unflatten(i, y.sizes())[1]));
  return sums;
}

TEST(Conv, MatchesItsDefinition) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const ConvCase c = randomConv(seed, false);
    const Tensor y = evaluateOp(ConvOp{c.window, c.groups}, {c.x, c.weights, c.bias});
    Numbers expected = biasOf(y, c.bias);
    forEachProduct(c.window, c.groups, y.sizes(), c.weights.sizes(), c.x.sizes(),
                   [&](int64_t to, int64_t w, int64_t from) {
                     expected[to] += c.weights.numberAt(w) * c.x.numberAt(from);
                   });
    ASSERT_EQ(numbers(y), expected) << text(c.x.type(), " * ", c.weights.type());
  }
}

TEST(ConvTranspose, MatchesItsDefinition) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const ConvCase c = randomConv(seed, true);
    const Tensor y = evaluateOp(ConvTransposeOp{c.window, c.groups}, {c.x, c.weights, c.bias});
    Numbers expected = biasOf(y, c.bias);
    forEachProduct(c.window, c.groups, c.x.sizes(), c.weights.sizes(), y.sizes(),
                   [&](int64_t from, int64_t w, int64_t to) {
                     expected[to] += c.weights.numberAt(w) * c.x.numberAt(from);
                   });
    ASSERT_EQ(numbers(y), expected) << text(c.x.type(), " * ", c.weights.type());
  }
}

TEST(Conv, GivesTheSameBitsOnAnyThreadCount) {
  std::mt19937 random(1);
  Tensor x(ElementType::F32, {1, 32, 30, 30});
  for (float &value : x.mutableData<float>())
    value = std::uniform_real_distribution<float>()(random);
  const Tensor weights = randomTensor({ElementType::F32, {32, 32, 3, 3}}, random);
  const ConvOp op{Window::dense({3, 3})};
  EXPECT_TRUE(evaluateOp(op, {x, weights}, 1) == evaluateOp(op, {x, weights}, 3));
}

TEST(MatMul, BroadcastsBatchesAndTransposes) {
  std::mt19937 random(1);
  for (int variant = 0; variant < 16; ++variant) {
    const MatMulOp op{.transposeA = bool(variant & 1), .transposeB = bool(variant & 2)};
    const int64_t rows = variant & 4 ? 5 : 1, depth = variant & 4 ? 3 : 65, columns = 17;
    const Tensor a = randomTensor({ElementType::F32, {2, 1, rows, depth}}, random);
    const Tensor b = randomTensor(
        {ElementType::F32, variant & 8 ? Shape{1, 3, depth, columns} : Shape{depth, columns}},
        random);
    const Tensor bias = randomTensor({ElementType::F32, {columns}}, random);
    const Tensor y = evaluateOp(
        op, {op.transposeA ? a.transposed({0, 1, 3, 2}) : a,
             op.transposeB ? b.transposed(variant & 8 ? Ints{0, 1, 3, 2} : Ints{1, 0}) : b, bias});
    for (int64_t i = 0; i < y.elementCount(); ++i) {
      const Ints at = unflatten(i, y.sizes());
      double sum = bias.numberAt(at[3]);
      for (int64_t k = 0; k < depth; ++k)
        sum += a.numberAt((at[0] * rows + at[2]) * depth + k) *
               b.numberAt((at[1] * depth + k) * columns + at[3]);
      ASSERT_EQ(y.numberAt(i), sum) << "variant " << variant;
    }
  }
}

} // namespace
} // namespace dlac::testing
