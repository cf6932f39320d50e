// What each operator guarantees about its result.
#pragma once

#include "analysis/Interval.h"
#include "ir/Graph.h"

namespace dlac {

/// The bounds of the node's first result, given those of its operands.
Interval boundsOfResult(const Node &node, llvm::function_ref<Interval(const Value *)> boundsOf);

/// The same as if it computed with real numbers.
Interval realBounds(const Node &node, llvm::function_ref<Interval(const Value *)> boundsOf);

/// All that the element type holds.
Interval boundsOfType(ElementType element);

} // namespace dlac
