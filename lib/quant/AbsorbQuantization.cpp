#include "ir/ops/Movement.h"
#include "passes/Match.h"
#include "passes/Passes.h"
#include "quant/Quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::quant {
namespace {

/// The grid of a Quantize or a Dequantize, if it has one for the whole tensor, of 8 bits.
std::optional<Quantization> gridOf(const Node &node) {
  const ElementType storage = node.input(2)->element();
  const std::optional<double> scale = uniformValue(node.input(1));
  const std::optional<double> zeroPoint = uniformValue(node.input(2));
  if (!isInteger(storage) || elementBits(storage) != 8 || !scale || !zeroPoint ||
      !std::isnormal(float(*scale)) || *scale < 0)
    return std::nullopt;
  return Quantization{storage, float(*scale), int32_t(*zeroPoint)};
}

bool isSame(const std::optional<Quantization> &a, const Quantization &b) {
  return a && a->storage == b.storage && a->scale == b.scale && a->zeroPoint == b.zeroPoint;
}

/// The grid to which a Quantize has rounded these integers.
std::optional<Quantization> gridOfIntegers(const Value *integers) {
  return integers->producedBy<QuantizeOp>() ? gridOf(*integers->producer()) : std::nullopt;
}

Value *convert(Builder &builder, Op op, Value *x, const Quantization &grid) {
  const auto parameter = [&](ElementType element, double value) {
    return builder.raiseRank(builder.scalar(element, value), x->rank());
  };
  return builder.add(std::move(op), {x, parameter(ElementType::F32, grid.scale),
                                     parameter(grid.storage, grid.zeroPoint)});
}

/// The QLinear form pools and moves the integers themselves. Doing that between a Dequantize and a
/// Quantize gives the same integers, and leaves only pairs.
Value *moveIntoFloats(Node &node, Builder &builder) {
  const bool readsAll = node.as<ConcatOp>() || (node.as<PadOp>() && node.input(1));
  if (!readsAll && !onlySelects(node))
    return nullptr;
  const std::optional<Quantization> grid = gridOfIntegers(node.input());
  if (!grid)
    return nullptr;
  SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
  for (Value *&operand :
       MutableArrayRef<Value *>(operands).take_front(readsAll ? operands.size() : 1))
    operand = convert(builder, DequantizeOp{}, operand, *grid);
  return convert(builder, QuantizeOp{}, builder.add(node.op(), operands), *grid);
}

/// The value from which only selecting nodes lead to this one.
Value *sourceOf(Value *value) {
  while (!value->quantization && value->producer() && onlySelects(*value->producer()))
    value = value->producer()->input();
  return value;
}

/// The input of the graph that this value only rearranges, if nothing else reads either.
Value *inputBehind(Value *value) {
  while (value->soleUser() && (value->producedBy<ReshapeOp>() || value->producedBy<TransposeOp>()))
    value = value->producer()->input();
  return value->soleUser() && value->isGraphInput() ? value : nullptr;
}

Value *absorbPair(Node &node, Builder &builder) {
  const std::optional<Quantization> grid = node.as<DequantizeOp>() ? gridOf(node) : std::nullopt;
  if (!grid || !isSame(gridOfIntegers(node.input()), *grid))
    return nullptr;
  Value *x = node.input()->producer()->input();
  // An input that is only ever read rounded may as well arrive so.
  if (Value *input = inputBehind(x); input && !input->quantization)
    input->quantization = grid;
  if (isSame(sourceOf(x)->quantization, *grid))
    return x;
  const Range range = rangeOf(*grid);
  Value *rounded = builder.unary(UnaryFn::Clip, x, range.least, range.most);
  rounded->quantization = grid;
  return rounded;
}

} // namespace

bool isQuantized(const Graph &graph) {
  return llvm::any_of(graph.nodes(), [](const Node &node) { return node.as<QuantizeOp>(); });
}

bool absorbQuantization(Graph &graph) {
  if (llvm::none_of(graph.nodes(), [](const Node &node) {
        return node.as<DequantizeOp>() || node.as<QuantizeOp>();
      }))
    return false;
  bool changed = rewriteNodes(graph, moveIntoFloats);
  changed |= foldConstantsAndDequantize(graph);
  changed |= eliminateDuplicates(graph);
  changed |= rewriteNodes(graph, absorbPair);
  // Only now are the weights constants that can take a scale or a bias.
  changed |= foldScales(graph);
  return changed;
}

void restoreRounding(Graph &graph) {
  const auto rounded = [](Builder &builder, Value *x, const Quantization &grid) {
    return convert(builder, DequantizeOp{}, convert(builder, QuantizeOp{}, x, grid), grid);
  };
  rewriteNodes(graph, [&](Node &node, Builder &builder) {
    const Value &result = *node.output();
    return isRounded(result) ? rounded(builder, node.input(), *result.quantization) : nullptr;
  });
}

} // namespace dlac::quant
