// The kinds of node that analyses and rewrites tell apart.
#pragma once

#include "ir/Graph.h"
#include "ir/ops/Elementwise.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

bool applies(const Node &node, UnaryFn fn);
bool applies(const Node &node, BinaryFn fn);

/// Whether each element of the result is an element of an operand, or a pad's fill.
bool onlyMoves(const Node &node);

/// A convolution, a transposed one or a matrix product.
bool sumsProducts(const Node &node);
/// One of those whose weights and bias are constant.
bool hasConstantWeights(const Node &node);

/// How many nodes that sum products lie on the longest path to each value.
llvm::DenseMap<const Value *, int> depthsOf(const Graph &graph);

} // namespace dlac
