#include "ir/ops/Movement.h"
#include "ir/ops/integer/IntegerLayers.h"
#include "passes/Match.h"
#include "passes/Passes.h"
#include "quant/Quantize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::quant {
namespace {

/// The parameters of a Quantize or a Dequantize, if it has one set for the whole tensor, of 8 bits.
std::optional<Quantization> paramsOf(const Node &node) {
  const ElementType storage = node.input(2)->element();
  const std::optional<double> scale = uniformValue(node.input(1));
  const std::optional<double> zeroPoint = uniformValue(node.input(2));
  if (!isInteger(storage) || elementBits(storage) != 8 || !scale || !zeroPoint ||
      !std::isnormal(float(*scale)) || *scale < 0)
    return std::nullopt;
  return Quantization{storage, float(*scale), int32_t(*zeroPoint)};
}

/// The parameters with which a Quantize has made these integers.
std::optional<Quantization> paramsOfIntegers(const Value *integers) {
  return integers->producedBy<QuantizeOp>() ? paramsOf(*integers->producer()) : std::nullopt;
}

Value *convert(Builder &builder, Op op, Value *x, const Quantization &params) {
  const auto parameter = [&](ElementType element, double value) {
    return builder.raiseRank(builder.scalar(element, value), x->rank());
  };
  return builder.add(std::move(op), {x, parameter(ElementType::F32, params.scale),
                                     parameter(params.storage, params.zeroPoint)});
}

/// The QLinear form pools and moves the integers themselves. Doing that between a Dequantize and a
/// Quantize gives the same integers, and leaves only pairs.
Value *moveIntoFloats(Node &node, Builder &builder) {
  const bool readsAll = node.as<ConcatOp>() || (node.as<PadOp>() && node.input(1));
  if (!readsAll && !onlySelects(node))
    return nullptr;
  const std::optional<Quantization> params = paramsOfIntegers(node.input());
  if (!params)
    return nullptr;
  SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
  for (Value *&operand :
       MutableArrayRef<Value *>(operands).take_front(readsAll ? operands.size() : 1))
    operand = convert(builder, DequantizeOp{}, operand, *params);
  return convert(builder, QuantizeOp{}, builder.add(node.op(), operands), *params);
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
  const std::optional<Quantization> params =
      node.as<DequantizeOp>() ? paramsOf(node) : std::nullopt;
  if (!params || paramsOfIntegers(node.input()) != params)
    return nullptr;
  Value *x = node.input()->producer()->input();
  // An input that is only ever read rounded may as well arrive so.
  if (Value *input = inputBehind(x); input && !input->quantization)
    input->quantization = params;
  return sourceOf(x)->quantization == params ? x : builder.add(FakeQuantizeOp{*params}, {x});
}

/// A Dequantize of constants becomes a quantised constant, and stays one when it is rearranged.
Value *absorbConstant(Node &node, Builder &builder) {
  const bool rearranges = node.as<ReshapeOp>() || node.as<TransposeOp>() || node.as<SliceOp>();
  if (rearranges && node.input()->quantized() && node.op().isStatic())
    return builder.graph().addQuantized(moved(node, *node.input()->quantized()));
  if (!node.as<DequantizeOp>() || !isInteger(node.input()->element()) ||
      !llvm::all_of(node.inputs(), [](const Value *operand) { return operand->constant(); }))
    return nullptr;
  return builder.graph().addQuantized({*node.input(0)->constant(),
                                       node.input(1)->constant()->compacted(),
                                       node.input(2)->constant()->compacted()});
}

} // namespace

bool isQuantized(const Graph &graph) {
  return llvm::any_of(graph.nodes(), [](const Node &node) {
    return node.as<QuantizeOp>() || node.as<FakeQuantizeOp>() || resultEncoding(node.op());
  });
}

bool absorbQuantization(Graph &graph) {
  if (llvm::none_of(graph.nodes(), [](const Node &node) {
        return node.as<DequantizeOp>() || node.as<QuantizeOp>();
      }))
    return false;
  bool changed = expandBlocks(graph);
  changed |= rewriteNodes(graph, moveIntoFloats);
  changed |= rewriteNodes(graph, absorbConstant);
  changed |= foldConstantsAndDequantize(graph);
  changed |= eliminateDuplicates(graph);
  changed |= rewriteNodes(graph, absorbPair);
  // Only now are the weights constants that can take a scale or a bias.
  changed |= foldScales(graph);
  return changed;
}

void restoreRounding(Graph &graph) {
  rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    const auto *op = node.as<FakeQuantizeOp>();
    return op ? convert(builder, DequantizeOp{},
                        convert(builder, QuantizeOp{}, node.input(), op->params), op->params)
              : nullptr;
  });
}

void dropRounding(Graph &graph) {
  rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    const auto *op = node.as<FakeQuantizeOp>();
    return op ? builder.unary(UnaryFn::Clip, node.input(), op->params.least(), op->params.most())
              : nullptr;
  });
}

} // namespace dlac::quant
