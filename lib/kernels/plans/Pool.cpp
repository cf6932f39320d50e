#include "ir/ops/Window.h"
#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"
#include "support/Math.h"

namespace dlac {
namespace {

template <class T>
struct Pools {
#include "kernels/c/window.inc"

#include "kernels/c/pool.inc"
};

using A = Argument;

/// In ceil mode a window may be far larger than its padded input. Taps past that never count.
Window withoutIdleTaps(Window window, const Value &x) {
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t padded = x.dim(axis + 2).most() + window.padsBegin[axis] + window.padsEnd[axis];
    window.kernel[axis] =
        std::clamp<int64_t>(ceilDiv(padded, window.dilations[axis]), 1, window.kernel[axis]);
  }
  return window;
}

Plan planPool(const PoolOp &op, const Node &node) {
  const Value &x = *node.input(), &y = *node.output();
  KernelCall call;
  if (op.kind == PoolKind::Max)
    call = {DLAC_KERNEL(Pools, max_pool, ArithmeticTypes, x.element()),
            {A::task(), A::result(), op.withIndices ? A::result(1) : A::null(), A::operand(0),
             x.dim(1)}};
  else
    call = {DLAC_KERNEL(Pools, average_pool, FloatTypes, x.element()),
            {A::task(), A::result(), A::operand(0), x.dim(1), op.countIncludePad}};
  const Window window = withoutIdleTaps(op.window, x);
  call.arguments.emplace_back(window.rank());
  call.arguments.push_back(windowAxes(window, x.shape(), y.shape()));
  call.tasks = windowTiles(y.shape());
  return {.calls = {call},
          .flops = double(y.type().elementCount().most()) * double(product(window.kernel))};
}

} // namespace

std::optional<Plan> planPoolNode(const Node &node) {
  return planWith(node, planPool);
}

Argument windowAxes(const Window &window, ArrayRef<Dim> shape, ArrayRef<Dim> positions) {
  std::vector<Shape> axes;
  for (int64_t i = 0; i < window.rank(); ++i)
    axes.push_back({shape[i + 2], positions[i + 2], window.kernel[i], window.strides[i],
                    window.dilations[i], window.padsBegin[i], window.padsEnd[i]});
  return Argument::records("window_axis", axes);
}

Dim windowTiles(ArrayRef<Dim> positions) {
  return positions[0] * ceilDiv(product(positions.drop_front(2)), kTileWidth);
}

} // namespace dlac
