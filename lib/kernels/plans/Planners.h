// What the planners of the operator families share.
#pragma once

#include "kernels/Plan.h"

namespace dlac {

/// The columns, window positions or channels that a kernel takes at a time: the 16 in kernels/c.
constexpr int64_t kTileWidth = 16;

std::optional<Plan> planCheckingNode(const Node &node);
std::optional<Plan> planClassicalNode(const Node &node);
std::optional<Plan> planGemmNode(const Node &node);
std::optional<Plan> planPoolNode(const Node &node);
std::optional<Plan> planMovementNode(const Node &node);
std::optional<Plan> planReductionNode(const Node &node);
std::optional<Plan> planResizeNode(const Node &node);
std::optional<Plan> planSamplingNode(const Node &node);
std::optional<Plan> planSelectionNode(const Node &node);
std::optional<Plan> planSequentialNode(const Node &node);
std::optional<Plan> planSignalNode(const Node &node);

/// The plan from whichever of the planners takes the node's operator.
template <class... Ops>
std::optional<Plan> planWith(const Node &node, Plan (*...planners)(const Ops &, const Node &)) {
  std::optional<Plan> plan;
  (void)(... || (node.as<Ops>() && (plan = planners(*node.as<Ops>(), node))));
  return plan;
}

/// Copies operand 0 to the result, broadcasting axes of size 1.
Plan planExpand(const TensorType &from, ArrayRef<Dim> to);

/// The plan, made to fail at run time if the first operand is empty and the first result is not.
Plan needingElements(const Node &node, Plan plan);

/// A shape seen as [outer, size, inner] around one axis.
struct AxisSplit {
  AxisSplit(ArrayRef<Dim> shape, int64_t axis);
  Dim outer;
  Dim size;
  Dim inner;
};

struct Window;

/// The `window_axis` records of a window with `positions` over a tensor of `shape`. Both shapes
/// start with the batch and the channels.
Argument windowAxes(const Window &window, ArrayRef<Dim> shape, ArrayRef<Dim> positions);
/// How many `window_tile`s cover those positions.
Dim windowTiles(ArrayRef<Dim> positions);

} // namespace dlac
