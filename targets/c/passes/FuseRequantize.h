#pragma once

#include "kernels/Plan.h"

namespace dlac::c {

/// requantize(integer_conv(...)) and requantize(integer_matmul(...)) become one node each, so that
/// their sums never take memory.
bool fuseRequantize(Graph &graph);

/// None unless fuseRequantize() made the node.
std::optional<Plan> planRequantizedNode(const Node &node);

} // namespace dlac::c
