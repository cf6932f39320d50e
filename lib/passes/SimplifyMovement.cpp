// Nodes that move nothing go, and two moves of one kind in a row become one.
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "passes/Match.h"
#include "passes/Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

bool keepsType(const Node &node) {
  return node.input()->type() == node.output()->type();
}

/// A reshape between sizes that are not known to agree is a check at run time, and must stay.
bool isPlainReshape(const Value *value) {
  return value->producedBy<ReshapeOp>() &&
         value->producer()->input()->type().elementCount() == value->type().elementCount();
}

Value *simplifyReshape(Node &node, Builder &builder) {
  Value *x = node.input();
  if (isPlainReshape(x))
    return builder.reshape(x->producer()->input(), node.output()->shape());
  return keepsType(node) ? x : nullptr;
}

Value *simplifyTranspose(Node &node, const TransposeOp &op, Builder &builder) {
  Value *x = node.input();
  if (x->producedBy<TransposeOp>() || llvm::is_sorted(op.permutation))
    return mergedTranspose(builder, x, op.permutation);
  // Quantised weights are transposed as integers, so that they stay recognisable as weights.
  const Node *source = x->producer();
  if (!x->producedBy<DequantizeOp>() ||
      !llvm::all_of(source->inputs(), [](const Value *input) { return input->constant(); }))
    return nullptr;
  SmallVector<Value *> operands;
  for (Value *input : source->inputs())
    operands.push_back(mergedTranspose(builder, input, op.permutation));
  Blocks blocks = blocksOf(source->op());
  if (blocks)
    blocks.axis = inverted(op.permutation)[blocks.axis];
  return builder.add(DequantizeOp{blocks}, operands);
}

/// The part of a concatenation, if the slice takes just that part.
Value *slicedPart(const Node &node, const SliceOp &op) {
  const auto *concat = node.input()->producedBy<ConcatOp>();
  if (!concat)
    return nullptr;
  Dim start = 0;
  for (Value *part : node.input()->producer()->inputs()) {
    if (start == op.starts[concat->axis] && part->type() == node.output()->type())
      return part;
    start = start + part->dim(concat->axis);
  }
  return nullptr;
}

Value *simplifySlice(Node &node, const SliceOp &op, Builder &builder) {
  Value *x = node.input();
  if (const auto *inner = x->producedBy<SliceOp>()) {
    SliceOp merged = op;
    for (int64_t axis = 0; axis < x->rank(); ++axis) {
      merged.starts[axis] = inner->starts[axis] + op.starts[axis] * inner->steps[axis];
      merged.steps[axis] = (Dim(op.steps[axis]) * inner->steps[axis]).value();
    }
    return builder.add(merged, {x->producer()->input()});
  }
  if (!llvm::all_of(op.steps, [](int64_t step) { return step == 1; }))
    return nullptr;
  return keepsType(node) ? x : slicedPart(node, op);
}

Value *simplifyConcat(Node &node, const ConcatOp &op, Builder &builder) {
  SmallVector<Value *> parts;
  llvm::copy_if(node.inputs(), std::back_inserter(parts),
                [&](const Value *part) { return part->dim(op.axis) != 0; });
  if (parts.empty())
    return node.input();
  return parts.size() == 1 || parts.size() < node.inputs().size() ? builder.concat(parts, op.axis)
                                                                  : nullptr;
}

/// A gather of evenly spaced constant indices is a slice.
Value *simplifyGather(Node &node, const GatherOp &op, Builder &builder) {
  Value *x = node.input();
  const Tensor *indices = node.input(1)->constant();
  if (!indices || indices->elementCount() == 0 || !x->dim(op.axis).isStatic())
    return nullptr;
  const int64_t size = x->size(op.axis);
  Ints positions = indices->integers();
  for (int64_t &position : positions) {
    if (position < -size || position >= size)
      return nullptr;
    position += position < 0 ? size : 0;
  }
  const int64_t step = positions.size() > 1 ? positions[1] - positions[0] : 1;
  const auto breaksStep = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step == 0 ||
      std::adjacent_find(positions.begin(), positions.end(), breaksStep) != positions.end())
    return nullptr;
  SliceOp slice{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  slice.starts[op.axis] = positions[0];
  slice.sizes[op.axis] = indices->elementCount();
  slice.steps[op.axis] = step;
  return builder.reshape(builder.add(slice, {x}), node.output()->shape());
}

/// The operand of a transpose that swaps just the last two axes.
Value *untransposedMatrix(Value *x) {
  const auto *transpose = x->producedBy<TransposeOp>();
  if (!transpose)
    return nullptr;
  Ints permutation = transpose->permutation;
  std::swap(permutation.end()[-1], permutation.end()[-2]);
  return llvm::is_sorted(permutation) ? x->producer()->input() : nullptr;
}

Value *simplifyMatMul(Node &node, const MatMulOp &op, Builder &builder) {
  Value *a = untransposedMatrix(node.input(0)), *b = untransposedMatrix(node.input(1));
  if (!a && !b)
    return nullptr;
  return builder.add(MatMulOp{op.transposeA != bool(a), op.transposeB != bool(b)},
                     {a ? a : node.input(0), b ? b : node.input(1), node.input(2)});
}

} // namespace

bool simplifyMovement(Graph &graph) {
  return rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    if (node.as<ReshapeOp>())
      return simplifyReshape(node, builder);
    if (const auto *op = node.as<TransposeOp>())
      return simplifyTranspose(node, *op, builder);
    if (const auto *op = node.as<SliceOp>())
      return simplifySlice(node, *op, builder);
    if (const auto *op = node.as<ConcatOp>())
      return simplifyConcat(node, *op, builder);
    if (const auto *op = node.as<GatherOp>())
      return simplifyGather(node, *op, builder);
    if (const auto *op = node.as<MatMulOp>())
      return simplifyMatMul(node, *op, builder);
    return (node.as<PadOp>() || node.as<ExpandOp>()) && keepsType(node) ? node.input() : nullptr;
  });
}

bool reshapeUnitTransposes(Graph &graph) {
  return rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    const auto *op = node.as<TransposeOp>();
    if (!op || !keepsElementOrder(op->permutation, node.input()->shape()))
      return nullptr;
    return builder.reshape(node.input(), node.output()->shape());
  });
}

} // namespace dlac
