// Core operators that work as well on NHWC as on NCHW, once their axes are renumbered.
#pragma once

#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// The node's result computed in NHWC. Empty, with nothing built, if it is not such an
/// operator.
View addPermutedOp(Builder &builder, const Node &node);

} // namespace dlac::tuned
