#include "quant/ChannelAxes.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "quant/Layers.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::quant {
namespace {

std::optional<int64_t> axisAfterReshape(const Ints &from, const Ints &to, int64_t axis) {
  const int64_t outer = product(ArrayRef<int64_t>(from).take_front(axis));
  for (size_t index = 0; index < to.size(); ++index)
    if (to[index] == from[axis] && product(ArrayRef<int64_t>(to).take_front(index)) == outer)
      return int64_t(index);
  return std::nullopt;
}

std::optional<int64_t> producedAxis(const Node &node, const ChannelAxes &axes) {
  const int64_t last = node.output()->rank() - 1;
  if (weightShapeOf(node))
    return node.as<ConvOp>() ? 1 : last;
  if (const auto *norm = node.as<LayerNormOp>(); norm && norm->axis == last)
    return last;
  for (const Value *operand : node.inputs())
    if (const auto found = axes.find(operand); found != axes.end())
      if (const std::optional<int64_t> axis = node.as<ConcatOp>() || node.as<SliceOp>()
                                                  ? found->second
                                                  : axisAfter(node, *operand, found->second))
        return axis;
  return std::nullopt;
}

} // namespace

std::optional<int64_t> axisAfter(const Node &node, const Value &operand, int64_t axis) {
  const Value &result = *node.output();
  if (!operand.type().isStatic() || !result.type().isStatic())
    return std::nullopt;
  if (node.as<ReshapeOp>())
    return axisAfterReshape(operand.sizes(), result.sizes(), axis);
  if (const auto *transpose = node.as<TransposeOp>())
    return llvm::find(transpose->permutation, axis) - transpose->permutation.begin();
  const auto *slice = node.as<SliceOp>();
  const auto *resize = node.as<ResizeOp>();
  const bool keepsIndices =
      isElementwise(node) || node.as<ConcatOp>() || node.as<PadOp>() || node.as<ExpandOp>() ||
      node.as<ReduceOp>() || (node.as<PoolOp>() && axis < 2) || (slice && slice->steps[axis] > 0) ||
      (resize && !node.input(1) && (resize->scales.empty() || resize->scales[axis] == 1));
  return keepsIndices && result.rank() == operand.rank() && result.dim(axis) == operand.dim(axis)
             ? std::optional(axis)
             : std::nullopt;
}

ChannelAxes findChannelAxes(const Graph &graph) {
  ChannelAxes axes;
  for (const auto &[value, key] : keyedActivations(graph)) {
    SmallVector<int64_t, 2> read;
    for (const Node *user : value->users())
      if (const std::optional<WeightShape> shape = weightShapeOf(*user))
        read.push_back(shape->inputAxis);
    if (!read.empty()) {
      if (std::ranges::min(read) == std::ranges::max(read))
        axes[value] = read.front();
    } else if (const Node *node = value->producer(); node && value == node->output()) {
      if (const std::optional<int64_t> axis = producedAxis(*node, axes))
        axes[value] = *axis;
    }
  }
  return axes;
}

} // namespace dlac::quant
