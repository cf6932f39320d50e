#include "ir/Builder.h"

#include "ir/ops/Movement.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {

Builder::Builder(Graph &graph, Origin origin) : graph_(&graph), origin_(std::move(origin)) {}
Builder::Builder(Node &before)
    : graph_(&before.graph()), before_(&before), origin_(before.origin) {}

Node &Builder::addNode(Op op, ArrayRef<Value *> inputs, Regions regions) {
  Node &node = graph_->addNode(std::move(op), inputs, std::move(regions), before_);
  node.origin = origin_;
  return node;
}

Value *Builder::scaledConstant(const Value &original,
                               llvm::function_ref<Tensor(const Tensor &)> multiply) {
  const QuantizedTensor *quantized = original.quantized();
  const Tensor scaled =
      multiply(quantized ? quantized->scales.broadcast(original.sizes()) : *original.constant());
  if (!scaled)
    return nullptr;
  return quantized ? graph_->addQuantized(
                         {quantized->integers, scaled.compacted(), quantized->zeroPoints})
                   : constant(scaled);
}

Value *Builder::scalar(ElementType element, double value) {
  return constant(Tensor::filled({element, {}}, value));
}

Value *Builder::unary(UnaryFn fn, Value *x, double alpha, double beta) {
  return add(UnaryOp{fn, alpha, beta}, {x});
}

Value *Builder::binary(BinaryFn fn, Value *a, Value *b) {
  const int64_t rank = std::max(a->rank(), b->rank());
  return add(BinaryOp{fn}, {raiseRank(a, rank), raiseRank(b, rank)});
}

Value *Builder::select(Value *condition, Value *ifTrue, Value *ifFalse) {
  const int64_t rank = std::max({condition->rank(), ifTrue->rank(), ifFalse->rank()});
  return add(SelectOp{},
             {raiseRank(condition, rank), raiseRank(ifTrue, rank), raiseRank(ifFalse, rank)});
}

Value *Builder::cast(Value *x, ElementType to) {
  return x->element() == to ? x : add(CastOp{to}, {x});
}

Value *Builder::reshape(Value *x, Shape shape) {
  if (x->shape() == shape)
    return x;
  ReshapeOp op{std::move(shape)};
  if (x->constant() && isStatic(op.shape))
    return constant(x->constant()->reshaped(op.infer({x})[0].sizes()));
  return add(std::move(op), {x});
}

Value *Builder::raiseRank(Value *x, int64_t rank) {
  Shape shape(std::max<int64_t>(rank - x->rank(), 0), 1);
  shape.append(x->shape());
  return reshape(x, std::move(shape));
}

Value *Builder::transpose(Value *x, Ints permutation) {
  TransposeOp op{std::move(permutation)};
  op.infer({x});
  return llvm::is_sorted(op.permutation) ? x : add(std::move(op), {x});
}

Value *Builder::slice(Value *x, int64_t axis, Dim start, Dim size) {
  Operands{x}.expectAxis(0, axis);
  if (start == 0 && size == x->dim(axis))
    return x;
  SliceOp op{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  op.starts[axis] = start;
  op.sizes[axis] = size;
  return add(std::move(op), {x});
}

Value *Builder::concat(ArrayRef<Value *> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : add(ConcatOp{axis}, parts);
}

Value *Builder::expand(Value *x, Shape shape) {
  x = raiseRank(x, int64_t(shape.size()));
  return x->shape() == shape ? x : add(ExpandOp{std::move(shape)}, {x});
}

Value *Builder::repeatEach(Value *x, int64_t axis, Dim count) {
  if (count == 1)
    return x;
  Operands{x}.expectAxis(0, axis);
  Shape merged = x->shape(), apart = merged;
  merged[axis] = merged[axis] * count;
  apart.insert(apart.begin() + axis + 1, 1);
  Value *column = reshape(x, apart);
  apart[axis + 1] = count;
  return reshape(expand(column, std::move(apart)), std::move(merged));
}

Value *Builder::withoutBlocks(const Op &op, ArrayRef<Value *> inputs) {
  const Blocks blocks = blocksOf(op);
  const auto spread = [&](Value *parameter) {
    return slice(repeatEach(parameter, blocks.axis, blocks.size), blocks.axis, 0,
                 inputs[0]->dim(blocks.axis));
  };
  const auto *quantize = op.as<QuantizeOp>();
  return add(quantize ? Op(QuantizeOp{quantize->saturate}) : Op(DequantizeOp{}),
             {inputs[0], spread(inputs[1]), spread(inputs[2])});
}

bool rewriteNodes(Graph &graph, Rewrite rewrite) {
  bool changed = false;
  for (Node &node : llvm::make_early_inc_range(graph.nodes())) {
    for (const auto &region : node.regions())
      changed |= rewriteNodes(*region, rewrite);
    if (node.outputs().size() != 1)
      continue;
    Builder builder(node);
    if (Value *replacement = rewrite(node, builder)) {
      graph.replaceUses(node.output(), replacement);
      graph.erase(node);
      changed = true;
    }
  }
  return changed;
}

} // namespace dlac
