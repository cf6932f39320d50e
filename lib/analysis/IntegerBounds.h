// Bounds for integers that a model computes and then uses as sizes.
#pragma once

#include "ir/Graph.h"

namespace dlac {

/// The least and the most of the value's elements, from the nodes that lead to it. Unlike
/// ValueRanges it takes arithmetic on 32 and 64 bits not to wrap, so whatever relies on the bounds
/// must check them at run time.
std::pair<int64_t, int64_t> integerBounds(const Value &value);

} // namespace dlac
