#include "quant/Layers.h"

#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "kernels/Evaluator.h"
#include "support/Json.h"

#include <llvm/ADT/StringMap.h>

#include <cmath>

namespace dlac::quant {

Quantization quantParamsFor(Range range) {
  // A tensor that was always 0 still needs a step.
  constexpr double kLeastStep = 1e-30, kStepOfZeros = 0x1p-10;
  const double least = std::min(range.least, 0.0), most = std::max(range.most, 0.0);
  const double step = least == most ? kStepOfZeros : std::max((most - least) / 255, kLeastStep);
  return {ElementType::I8, float(step), int32_t(INT8_MIN - std::lround(least / step))};
}

Range rangeOf(const Quantization &params) {
  return {params.least(), params.most()};
}

bool onlySelects(const Node &node) {
  if (const auto *pool = node.as<PoolOp>())
    return pool->kind == PoolKind::Max && !pool->withIndices;
  if (const auto *reduce = node.as<ReduceOp>())
    return reduce->kind == ReduceKind::Max || reduce->kind == ReduceKind::Min;
  return node.as<ReshapeOp>() || node.as<TransposeOp>() || node.as<SliceOp>() ||
         node.as<ExpandOp>() || node.as<GatherOp>() || node.as<DepthToSpaceOp>() ||
         node.as<SpaceToDepthOp>();
}

std::optional<Range> clampOf(const Node &node) {
  if (const auto *rounding = node.as<FakeQuantizeOp>())
    return rangeOf(rounding->params);
  const auto *unary = node.as<UnaryOp>();
  if (unary && unary->fn == UnaryFn::Relu)
    return Range{0, INFINITY};
  if (unary && unary->fn == UnaryFn::Clip)
    return Range{std::min(unary->alpha, unary->beta), unary->beta};
  return std::nullopt;
}

bool isRoundedNext(const Value &value) {
  return llvm::any_of(value.users(), [](const Node *user) { return user->as<FakeQuantizeOp>(); });
}

Tensor moved(const Node &node, ArrayRef<Tensor> numbers) {
  if (numbers.size() == 1 && numbers.front().elementCount() == 1)
    return numbers.front().reshaped(Ints(node.output()->rank(), 1));
  Tensors operands;
  for (const Value *operand : node.inputs())
    operands.push_back(operands.size() < numbers.size()
                           ? numbers[operands.size()].broadcast(operand->sizes())
                           : *operand->constant());
  return evaluateNode(node, operands, 1).front().compacted();
}

QuantizedTensor moved(const Node &node, const QuantizedTensor &operand) {
  Graph graph;
  const Node &ofIntegers = graph.addNode(node.op(), {graph.addInput({}, operand.integers.type())});
  return {evaluateNode(ofIntegers, operand.integers, 1).front(), moved(node, operand.scales),
          moved(ofIntegers, operand.zeroPoints)};
}

std::vector<std::pair<Value *, std::string>> keyedActivations(const Graph &graph) {
  std::vector<std::pair<Value *, std::string>> keyed;
  llvm::StringMap<int> unnamedCounts;
  const auto add = [&](Value *value) {
    if (!isFloat(value->element()))
      return;
    std::string key = value->name;
    if (key.empty() && value->producer()) {
      const Origin &origin = value->producer()->origin;
      const std::string node = text(origin.opType, " ", origin.name);
      key = text(node, " #", ++unnamedCounts[node]);
    }
    // As a table can hold it.
    keyed.emplace_back(value, jsonString(key).getAsString()->str());
  };
  for (Value *input : graph.inputs())
    add(input);
  for (const Node &node : graph.nodes())
    for (Value *output : node.outputs())
      add(output);
  return keyed;
}

std::string keyOfMeans(const Node &norm) {
  return jsonString(text(norm.origin.opType, " ", norm.origin.name, " #means"))
      .getAsString()
      ->str();
}

std::optional<WeightShape> weightShapeOf(const Node &node) {
  const Tensor *weights = node.input(1) ? node.input(1)->constant() : nullptr;
  if (!weights || weights->element() != ElementType::F32 || weights->elementCount() == 0 ||
      (node.input(2) && !node.input(2)->constant()))
    return std::nullopt;
  if (const auto *conv = node.as<ConvOp>()) {
    const int64_t taps = product(conv->window.kernel), channels = weights->size(1);
    return WeightShape{weights->size(0), channels, taps, conv->groups, channels * taps, taps};
  }
  const auto *matMul = node.as<MatMulOp>();
  if (!matMul || weights->rank() != 2)
    return std::nullopt;
  const int64_t rows = weights->size(0), columns = weights->size(1);
  const int64_t axis = node.input()->rank() - (matMul->transposeA ? 2 : 1);
  return matMul->transposeB ? WeightShape{rows, columns, 1, 1, columns, 1, axis}
                            : WeightShape{columns, rows, 1, 1, 1, columns, axis};
}

} // namespace dlac::quant
