// Every mode of Resize is separable, so the axes are resized one after another.

#include "ir/ops/Resize.h"

#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

namespace dlac {
namespace {

template <class T>
struct Resizing {
#include "kernels/c/resize.inc"
};

using A = Argument;

/// Axes that shrink come first, which keeps the tensors in between small.
Ints changedAxes(const ResizeOp &op, const Value &x) {
  Ints axes;
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis)
    if (op.shape[axis] != x.dim(axis) || (!op.scales.empty() && op.scales[axis] != 1) ||
        op.coordinates == ResizeCoordinates::TfCropAndResize ||
        llvm::is_contained(op.computedAxes, axis))
      axes.insert(op.shape[axis].most() < x.dim(axis).most() ? axes.begin() : axes.end(), axis);
  return axes;
}

/// Converting a real number that an integer type cannot hold is undefined in C.
Argument extrapolation(const ResizeOp &op, ElementType element) {
  if (isFloat(element))
    return op.extrapolationValue;
  return Tensor::filled({element, {}}, op.extrapolationValue).integerAt(0);
}

Argument computedScale(const ResizeOp &op, int64_t axis) {
  const auto *found = llvm::find(op.computedAxes, axis);
  return found == op.computedAxes.end()
             ? A::null()
             : A::operand(2, (found - op.computedAxes.begin()) * int64_t(sizeof(float)));
}

KernelCall resizeAxis(const ResizeOp &op, const TensorType &x, int64_t axis, Argument to,
                      Argument from) {
  const AxisSplit split(x.shape, axis);
  const Shape record = {
      split.outer, split.size, op.shape[axis], split.inner, int64_t(op.coordinates),
      axis,        x.rank()};
  KernelCall call{.arguments = {A::task(), std::move(to), std::move(from), A::operand(1),
                                A::records("resize_axis", {record}),
                                op.scales.empty() ? 0.0 : op.scales[axis], computedScale(op, axis)},
                  .tasks = ceilDiv(split.outer, kTileWidth)};
  if (op.mode == ResizeMode::Nearest) {
    // Zero has the same bits in every type.
    call.kernel = op.extrapolationValue == 0
                      ? DLAC_KERNEL(Resizing, resize_nearest, AnyType, x.element)
                      : DLAC_KERNEL(Resizing, resize_nearest, ArithmeticTypes, x.element);
    call.arguments.insert(call.arguments.end(), {extrapolation(op, x.element), op.rounding});
  } else {
    call.kernel = DLAC_KERNEL(Resizing, resize_filter, FloatTypes, x.element);
    call.arguments.insert(call.arguments.end(),
                          {op.extrapolationValue, op.mode == ResizeMode::Linear ? 1 : 2,
                           op.cubicCoefficient, op.excludeOutside, op.antialias});
  }
  return call;
}

Plan planResize(const ResizeOp &op, const Node &node) {
  TensorType type = node.input()->type();
  const Ints axes = changedAxes(op, *node.input());
  if (axes.empty())
    return planExpand(type, type.shape);
  Plan plan;
  Argument from = A::operand(0);
  for (int64_t axis : axes) {
    const Argument to = axis == axes.back() ? A::result() : A::scratch(plan.scratchBytes);
    plan.calls.push_back(resizeAxis(op, type, axis, to, from));
    type.shape[axis] = op.shape[axis];
    if (axis != axes.back())
      plan.scratchBytes = plan.scratchBytes + type.mostBytes();
    plan.flops += 4 * double(op.mode) * double(type.elementCount().most());
    from = to;
  }
  return needingElements(node, std::move(plan));
}

} // namespace

std::optional<Plan> planResizeNode(const Node &node) {
  return planWith(node, planResize);
}

} // namespace dlac
