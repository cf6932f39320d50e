// Core operators that work as well on pixels as on planes, once their axes are renumbered.
#pragma once

#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// The node's result computed from pixels. Empty, with nothing built, if it is not such an
/// operator.
View addPermutedOp(Builder &builder, const Node &node);

} // namespace dlac::tuned
