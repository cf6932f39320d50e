// Adds nodes to a graph at one place, and rewrites graphs node by node.
#pragma once

#include "ir/Graph.h"
#include "ir/ops/Elementwise.h"

namespace dlac {

/// The named helpers add no node where the result would be their operand.
class Builder {
public:
  /// Appends to the graph.
  explicit Builder(Graph &graph, Origin origin = {});
  /// Inserts before the node, with its origin.
  explicit Builder(Node &before);

  Graph &graph() const { return *graph_; }

  Node &addNode(Op op, ArrayRef<Value *> inputs, Regions regions = {});
  /// The first result of a new node: `add(SoftmaxOp{.axis = 1}, {x})`.
  Value *add(Op op, ArrayRef<Value *> inputs) { return addNode(std::move(op), inputs).output(); }

  Value *constant(Tensor contents) { return graph_->addConstant(std::move(contents)); }
  /// The constant times some factors, which `multiply` applies to a tensor of its shape: to its
  /// scales if it is quantised, so that the integers stay. Null if `multiply` gives no tensor.
  Value *scaledConstant(const Value &original, llvm::function_ref<Tensor(const Tensor &)> multiply);
  Value *scalar(ElementType element, double value);

  Value *unary(UnaryFn fn, Value *x, double alpha = 0, double beta = 0);
  /// These two broadcast as NumPy does: an operand of lower rank gains leading axes.
  Value *binary(BinaryFn fn, Value *a, Value *b);
  Value *select(Value *condition, Value *ifTrue, Value *ifFalse);
  Value *cast(Value *x, ElementType to);

  /// A constant is reshaped at once.
  Value *reshape(Value *x, Shape shape);
  /// Puts axes of size 1 before the others, up to `rank`.
  Value *raiseRank(Value *x, int64_t rank);
  Value *transpose(Value *x, Ints permutation);
  Value *slice(Value *x, int64_t axis, Dim start, Dim size);
  Value *concat(ArrayRef<Value *> parts, int64_t axis);
  Value *expand(Value *x, Shape shape);
  /// Each element `count` times in a row along the axis.
  Value *repeatEach(Value *x, int64_t axis, Dim count);
  /// A QuantizeOp or a DequantizeOp that has blocks, as one with parameters for each index.
  Value *withoutBlocks(const Op &op, ArrayRef<Value *> inputs);

private:
  Graph *graph_;
  Node *before_ = nullptr;
  Origin origin_;
};

/// Returns what replaces the node's only result, or null, having built nothing, to keep the node.
using Rewrite = llvm::function_ref<Value *(Node &node, Builder &builder)>;

/// Tries `rewrite` once on each node in order, in regions too, and says whether one was replaced.
bool rewriteNodes(Graph &graph, Rewrite rewrite);

} // namespace dlac
