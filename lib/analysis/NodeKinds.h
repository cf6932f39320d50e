// The kinds of node that analyses and rewrites tell apart.
#pragma once

#include "ir/Graph.h"
#include "ir/ops/Elementwise.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

bool applies(const Node &node, UnaryFn fn);
bool applies(const Node &node, BinaryFn fn);

/// A UnaryOp, a BinaryOp or a FakeQuantizeOp.
bool isElementwise(const Node &node);

/// Whether each element of the result is an element of an operand, or a pad's fill.
bool onlyMoves(const Node &node);

/// A convolution, a transposed one or a MatMul.
bool sumsProducts(const Node &node);
/// One of those whose weights and bias are constant.
bool hasConstantWeights(const Node &node);
/// The same, and no stack of matrices.
bool hasOneConstantFilter(const Node &node);
/// The axis of such a node's weights along which its kernels lie.
int64_t kernelAxisOf(const Node &layer);

/// How many nodes that sum products lie on the longest path to each value.
llvm::DenseMap<const Value *, int> depthsOf(const Graph &graph);

} // namespace dlac
