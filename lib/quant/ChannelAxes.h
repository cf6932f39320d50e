// Which axis of each tensor holds its channels.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::quant {

/// The axis of the result at whose indices the node puts what it makes of each index of this axis
/// of an operand. Nothing if it mixes, drops or moves those indices.
std::optional<int64_t> axisAfter(const Node &node, const Value &operand, int64_t axis);

using ChannelAxes = llvm::DenseMap<const Value *, int64_t>;

/// For a value that layers with weights read, the axis that they sum over, if they agree. For any
/// other, the axis that comes from the kernels of a layer before it.
ChannelAxes findChannelAxes(const Graph &graph);

} // namespace dlac::quant
