#include "analysis/ValueRanges.h"

#include "analysis/Bounds.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

ValueRange rangeOfConstant(const Tensor &tensor) {
  Interval bounds{INFINITY, -INFINITY};
  bool isIntegral = true;
  const auto add = [&](double number) {
    bounds = hull(bounds, {number, number});
    isIntegral &= number == std::floor(number);
  };
  if (tensor.element() == ElementType::F32)
    llvm::for_each(tensor.data<float>(), add);
  else
    for (int64_t i = 0; i < tensor.elementCount(); ++i)
      add(tensor.numberAt(i));
  if (bounds.least > bounds.most)
    bounds = {};
  return {bounds, bounds, 0, isIntegral};
}

} // namespace

bool isNonNegativeConstant(const Value &value) {
  const Tensor *tensor = value.constant();
  for (int64_t i = 0; tensor && i < tensor->elementCount(); ++i)
    if (!(tensor->numberAt(i) >= 0))
      return false;
  return tensor != nullptr;
}

ValueRanges::ValueRanges(const Graph &graph) {
  // In order, so that no question recurses far. Constants wait until they are asked for.
  for (const Node &node : graph.nodes())
    for (const Value *result : node.outputs())
      (*this)[result];
}

ValueRange ValueRanges::operator[](const Value *value) const {
  if (const auto known = ranges_.find(value); known != ranges_.end())
    return known->second;
  const ValueRange range = analyze(*value);
  return ranges_[value] = range;
}

ValueRange ValueRanges::analyze(const Value &value) const {
  if (value.constant())
    return rangeOfConstant(*value.constant());
  ValueRange range{boundsOfType(value.element()), boundsOfType(value.element())};
  const Node *node = value.producer();
  const bool isFirstResult = node && node->output() == &value;
  if (isFirstResult) {
    const auto provenOf = [&](const Value *operand) { return (*this)[operand].proven; };
    const auto expectedOf = [&](const Value *operand) { return (*this)[operand].expected; };
    range.expected = range.proven = boundsOfResult(*node, provenOf);
    if (!value.measured && llvm::any_of(node->inputs(), [&](const Value *operand) {
          return operand && !operand->constant() && expectedOf(operand) != provenOf(operand);
        }))
      range.expected = clamped(boundsOfResult(*node, expectedOf), range.proven);
  }
  if (value.measured)
    range.expected = clamped(value.measured->extremes, range.proven);
  range.degree = isFirstResult ? degreeOf(*node) : 1;
  // A reciprocal whose divisor has a guard is bounded, but still falls as that grows.
  if (range.proven.isFinite())
    range.degree = std::min(range.degree, 0.0);
  range.isIntegral = !isFloat(value.element()) || (isFirstResult && isIntegral(*node));
  return range;
}

double ValueRanges::degreeOf(const Node &node) const {
  const auto degree = [&](size_t index) {
    return node.input(index)->constant() ? 0 : (*this)[node.input(index)].degree;
  };
  // Nothing is known of a ratio of two exponentials.
  const auto defined = [](double sum) { return std::isnan(sum) ? 1 : sum; };
  if (const auto *unary = node.as<UnaryOp>()) {
    using enum UnaryFn;
    const UnaryFn fn = unary->fn;
    if (fn == Exp || fn == Sinh || fn == Cosh)
      return INFINITY;
    if (fn == Log || fn == Asinh || fn == Acosh)
      return std::isinf(degree(0)) ? 1 : 0;
    return degree(0) * (fn == Sqrt ? 0.5 : fn == Reciprocal ? -1 : 1);
  }
  if (const auto *binary = node.as<BinaryOp>()) {
    if (binary->fn == BinaryFn::Mul || binary->fn == BinaryFn::Div)
      return defined(binary->fn == BinaryFn::Mul ? degree(0) + degree(1) : degree(0) - degree(1));
    if (binary->fn == BinaryFn::Pow)
      return defined(degree(1) > 0 ? INFINITY : degree(0) * (*this)[node.input(1)].proven.most);
  }
  if (sumsProducts(node) && !node.input(0)->constant() && !node.input(1)->constant())
    return defined(degree(0) + degree(1));
  // Weights of one sign are a filter bank or an average. Trained ones set a scale of their own.
  if (sumsProducts(node) && !isNonNegativeConstant(*node.input(node.input()->constant() ? 0 : 1)))
    return 1;
  double most = node.inputs().empty() ? 1 : -INFINITY;
  for (size_t index = 0; index < node.inputs().size(); ++index)
    if (node.input(index))
      most = std::max(most, degree(index));
  return most;
}

bool ValueRanges::isIntegral(const Node &node) const {
  using enum UnaryFn;
  using enum BinaryFn;
  const auto *unary = node.as<UnaryOp>();
  const auto *binary = node.as<BinaryOp>();
  const auto *reduce = node.as<ReduceOp>();
  const auto *pool = node.as<PoolOp>();
  if (unary && llvm::is_contained(ArrayRef{Floor, Ceil, Round, Sign}, unary->fn))
    return true;
  const bool keepsIntegers =
      onlyMoves(node) || sumsProducts(node) || node.as<SelectOp>() || node.as<CastOp>() ||
      (unary && llvm::is_contained(ArrayRef{Abs, Neg, Relu}, unary->fn)) ||
      (binary && llvm::is_contained(ArrayRef{Add, Sub, Mul, Mod, FMod, Max, Min}, binary->fn)) ||
      (reduce && reduce->kind != ReduceKind::Mean) || (pool && pool->kind == PoolKind::Max);
  return keepsIntegers && llvm::all_of(node.inputs(), [&](const Value *operand) {
           return !operand || (*this)[operand].isIntegral;
         });
}

} // namespace dlac
