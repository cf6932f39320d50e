// Convolutions and MatMuls, which share their inner loop.

#include "ir/ops/MatMul.h"
#include "ir/ops/Window.h"
#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

namespace dlac {
namespace {

template <class T>
struct Gemms {
#include "kernels/c/panel.inc"
#include "kernels/c/window.inc"

#include "kernels/c/conv.inc"
#include "kernels/c/matmul.inc"
};

using A = Argument;

Plan planConv(const ConvOp &op, const Node &node) {
  const Value &x = *node.input(0), &weights = *node.input(1), &y = *node.output();
  const Dim depth = product(ArrayRef<Dim>(weights.shape()).drop_front());
  return {.calls = {{DLAC_KERNEL(Gemms, conv, RingTypes, x.element()),
                     {A::task(), A::result(), A::operand(0), A::operand(1), A::operand(2),
                      op.groups, weights.dim(1), floorDiv(weights.dim(0), op.groups),
                      op.window.rank(), windowAxes(op.window, x.shape(), y.shape())},
                     windowTiles(y.shape())}},
          .flops = 2 * double(y.type().elementCount().most()) * double(depth.most())};
}

Plan planConvTranspose(const ConvTransposeOp &op, const Node &node) {
  const Value &x = *node.input(0), &weights = *node.input(1), &y = *node.output();
  const Dim spread = product(ArrayRef<Dim>(weights.shape()).drop_front());
  return {.calls = {{DLAC_KERNEL(Gemms, conv_transpose, RingTypes, x.element()),
                     {A::task(), A::result(), A::operand(0), A::operand(1), A::operand(2),
                      op.groups, floorDiv(weights.dim(0), op.groups), weights.dim(1),
                      AxisSplit(x.shape(), 1).inner, AxisSplit(y.shape(), 1).inner,
                      op.window.rank(), windowAxes(op.window, y.shape(), x.shape())},
                     x.dim(0) * op.groups * ceilDiv(weights.dim(1), kTileWidth)}},
          .flops = 2 * double(x.type().elementCount().most()) * double(spread.most())};
}

Plan planMatMul(const MatMulOp &op, const Node &node) {
  const Value &a = *node.input(0), &b = *node.input(1), &y = *node.output();
  const int64_t batchRank = y.rank() - 2;
  Dim rows = y.dim(batchRank);
  const Dim columns = y.dim(batchRank + 1), depth = a.dim(a.rank() - (op.transposeA ? 2 : 1));
  Dim matrices = AxisSplit(y.shape(), batchRank).outer;
  std::vector<Shape> batchAxes;
  if (b.rank() == 2 && !op.transposeA) {
    rows = rows * std::exchange(matrices, 1);
  } else {
    const Shape aStrides = broadcastStrides(a.shape()), bStrides = broadcastStrides(b.shape());
    for (int64_t axis = 0; axis < batchRank; ++axis)
      batchAxes.push_back({y.dim(axis), aStrides[axis], b.rank() == 2 ? 0 : bStrides[axis]});
  }
  return {.calls = {{DLAC_KERNEL(Gemms, matmul, RingTypes, y.element()),
                     {A::task(), A::result(), A::operand(0), A::operand(1), A::operand(2), rows,
                      depth, columns, op.transposeA, op.transposeB, batchAxes.size(),
                      A::records("batch_axis", batchAxes)},
                     matrices * ceilDiv(columns, kTileWidth)}},
          .flops = 2 * double(y.type().elementCount().most()) * double(depth.most())};
}

} // namespace

std::optional<Plan> planGemmNode(const Node &node) {
  return planWith(node, planConv, planConvTranspose, planMatMul);
}

} // namespace dlac
