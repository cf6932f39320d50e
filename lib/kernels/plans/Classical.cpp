#include "ir/ops/ml/Classical.h"

#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

namespace dlac {
namespace {

template <class T>
struct Classicals {
#include "kernels/c/ml/coupling.inc"

#include "kernels/c/ml/forest.inc"
};

using A = Argument;

/// The 128 in kernels/c/ml/forest.inc.
constexpr int64_t kForestRowsPerTask = 128;
/// What the way down a tree of some ten levels is worth.
constexpr double kFlopsPerTree = 100;

Plan planForest(const ForestOp &op, const Node &node) {
  const Value &x = *node.input();
  const int64_t trees = node.input(1)->size(0);
  return {.calls = {{DLAC_KERNEL(Classicals, forest, FloatTypes, x.element()),
                     {A::task(), A::result(), A::operand(0), A::operand(1), A::operand(2),
                      A::operand(3), A::operand(4), x.dim(0), x.dim(1), trees, op.targets,
                      op.reduction},
                     ceilDiv(x.dim(0), kForestRowsPerTask)}},
          .flops = kFlopsPerTree * double(x.dim(0).most()) * double(trees)};
}

Plan planCoupling(const CouplingOp &op, const Node &node) {
  const Value &x = *node.input();
  return {.calls = {{DLAC_KERNEL(Classicals, coupling, FloatTypes, x.element()),
                     {A::result(), A::operand(0), A::scratch(), x.dim(0), op.classes}}},
          .scratchBytes = Dim(op.classes) * (op.classes + 1) * elementBytes(x.element())};
}

} // namespace

std::optional<Plan> planClassicalNode(const Node &node) {
  return planWith(node, planForest, planCoupling);
}

} // namespace dlac
