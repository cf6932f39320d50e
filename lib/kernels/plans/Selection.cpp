#include "ir/ops/Selection.h"

#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

namespace dlac {
namespace {

template <class T>
struct Selections {
#include "kernels/c/scalar.inc"

#include "kernels/c/select.inc"
};

using A = Argument;

Dim heapBytes(Dim rows) {
  return rows * int64_t(sizeof(int64_t));
}

Plan planTopK(const TopKOp &op, const Node &node) {
  const AxisSplit split(node.input()->shape(), op.axis);
  return {
      .calls = {{.kernel = DLAC_KERNEL(Selections, top_k, ArithmeticTypes, node.input()->element()),
                 .arguments = {A::result(0), A::result(1), A::operand(0), A::scratch(), split.outer,
                               split.size, split.inner, op.k, op.largest},
                 .failure = "k is larger than the axis"}},
      .scratchBytes = heapBytes(split.size)};
}

Plan planNonZero(const NonZeroOp &op, const Node &node) {
  return {.calls = {{DLAC_PLAIN_KERNEL(Selections, non_zero),
                     {A::result(), A::foundSize(op.count), A::operand(0), node.input()->dim(0)}}}};
}

Plan planUnique(const UniqueOp &op, const Node &node) {
  const Value &x = *node.input();
  return {.calls = {{DLAC_KERNEL(Selections, unique_rows, ArithmeticTypes, x.element()),
                     {A::result(0), A::result(1), A::result(2), A::foundSize(op.count),
                      A::operand(0), A::scratch(), x.dim(0), x.dim(1), op.sorted}}},
          .scratchBytes = heapBytes(x.dim(0))};
}

Plan planSearch(const SearchOp &, const Node &node) {
  const Value &x = *node.input(1);
  return {.calls = {{DLAC_KERNEL(Selections, search_sorted, ArithmeticTypes, x.element()),
                     {A::result(), A::operand(0), A::operand(1), x.dim(0), node.input()->dim(1),
                      x.dim(1)}}}};
}

Plan planNonMaxSuppression(const NonMaxSuppressionOp &op, const Node &node) {
  const Value &scores = *node.input(1);
  return {.calls = {{.kernel =
                         DLAC_KERNEL(Selections, non_max_suppression, FloatTypes, scores.element()),
                     .arguments = {A::result(), A::foundSize(op.count), A::operand(0),
                                   A::operand(1), A::operand(2), A::operand(3), A::operand(4),
                                   A::scratch(), scores.dim(0), scores.dim(1), scores.dim(2),
                                   op.count.most(), op.centerPointBox},
                     .failure = "more boxes are kept than the result has room for"}},
          .scratchBytes = heapBytes(scores.dim(2))};
}

} // namespace

std::optional<Plan> planSelectionNode(const Node &node) {
  return planWith(node, planTopK, planNonZero, planUnique, planSearch, planNonMaxSuppression);
}

} // namespace dlac
