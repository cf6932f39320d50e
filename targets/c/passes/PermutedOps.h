// Core operators that work as well on NHWC as on NCHW, once their axes are renumbered.
#pragma once

#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// The node's result computed in NHWC. Empty, with nothing built, if it is not such an
/// operator.
View addPermutedOp(Builder &builder, const Node &node);

/// Arithmetic that ends in a Round moves as a whole, to become one loop. On the way it may have
/// other types than f32. This says whether a node is part of such a formula, and waits for its end.
bool leadsToRound(const Node &node);
/// Nothing unless the node is a Round, and its formula has an operand in NHWC.
View addRoundedFormula(Builder &builder, const Node &node);

} // namespace dlac::tuned
