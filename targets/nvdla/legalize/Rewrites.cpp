#include "targets/nvdla/legalize/Rewrites.h"

#include "ir/ops/MatMul.h"
#include "ir/ops/Window.h"
#include "targets/nvdla/ir/View.h"

namespace dlac::nvdla::backend {
namespace {

/// Each becomes a layer of its own.
constexpr int64_t kMostMatrices = 256;

Value *multiplyEach(Builder &builder, const MatMulOp &op, Value *x, Value *weights, Value *bias) {
  int64_t axis = 0;
  while (axis < weights->rank() - 2 && weights->size(axis) == 1)
    ++axis;
  if (axis == weights->rank() - 2)
    return builder.add(op, {x, weights, bias});
  SmallVector<Value *> parts;
  for (int64_t i = 0; i < weights->size(axis); ++i) {
    Value *part = x->dim(axis) == Dim(1) ? x : builder.slice(x, axis, i, 1);
    parts.push_back(multiplyEach(builder, op, part, builder.slice(weights, axis, i, 1), bias));
  }
  return builder.concat(parts, axis);
}

} // namespace

/// W x becomes (x^T W^T)^T when only W is constant, since weights must be the second operand.
Value *moveWeightsRight(Node &node, Builder &builder) {
  const auto *matMul = node.as<MatMulOp>();
  if (!matMul || !node.input(0)->constant() || node.input(1)->constant())
    return nullptr;
  const int64_t rank = node.output()->rank();
  Value *swapped = builder.add(MatMulOp{!matMul->transposeB, !matMul->transposeA},
                               {builder.raiseRank(node.input(1), rank), node.input(0)});
  Ints permutation = axesExcept(rank, rank - 2);
  permutation.push_back(rank - 2);
  Value *y = builder.transpose(swapped, permutation);
  return node.input(2) ? builder.binary(BinaryFn::Add, y, node.input(2)) : y;
}

/// A MatMul with a stack of constant matrices becomes one MatMul with each.
Value *unstackWeights(Node &node, Builder &builder) {
  const auto *matMul = node.as<MatMulOp>();
  if (!matMul || !node.input(1)->constant())
    return nullptr;
  const Ints sizes = node.input(1)->sizes();
  const int64_t count = product(ArrayRef<int64_t>(sizes).drop_back(2));
  return count > 1 && count <= kMostMatrices
             ? multiplyEach(builder, *matMul, node.input(0), node.input(1), node.input(2))
             : nullptr;
}

/// A bias that is computed at run time becomes an addition.
Value *separateBias(Node &node, Builder &builder) {
  const bool isProduct = node.as<MatMulOp>() != nullptr;
  if ((!isProduct && !node.as<dlac::ConvOp>() && !node.as<ConvTransposeOp>()) ||
      !node.input(1)->constant() || !node.input(2) || node.input(2)->constant())
    return nullptr;
  Value *y = builder.add(node.op(), {node.input(0), node.input(1)});
  Shape perChannel(y->rank(), 1);
  perChannel[isProduct ? y->rank() - 1 : 1] = node.input(2)->dim(0);
  return builder.binary(BinaryFn::Add, y, builder.reshape(node.input(2), perChannel));
}

/// No table follows its jump.
Value *selectAboveThreshold(Node &node, Builder &builder) {
  const auto *unary = node.as<UnaryOp>();
  if (!unary || unary->fn != UnaryFn::ThresholdedRelu)
    return nullptr;
  Value *x = node.input();
  Value *isAbove = builder.binary(BinaryFn::Less, builder.scalar(x->element(), unary->alpha), x);
  return builder.select(isAbove, x, builder.scalar(x->element(), 0));
}

bool dropUnusedIndices(Graph &graph) {
  bool changed = false;
  for (Node &node : graph.nodes()) {
    const auto *pool = node.as<PoolOp>();
    if (!pool || !pool->withIndices || node.output(1)->isUsed() || !node.output(0)->isUsed())
      continue;
    PoolOp plain = *pool;
    plain.withIndices = false;
    graph.replaceUses(node.output(0), Builder(node).add(plain, {node.input()}));
    changed = true;
  }
  return changed;
}

} // namespace dlac::nvdla::backend
