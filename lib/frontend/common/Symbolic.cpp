#include "frontend/common/Symbolic.h"

#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "support/Math.h"

#include <cmath>

namespace dlac::importer {
namespace {

constexpr int64_t kMaxShapeElements = 64;
/// Finer fractions, such as 0.1, are not exact in floating point.
constexpr int64_t kMaxDenominator = 1 << 10;

using MaybeFraction = std::optional<Fraction>;
using MaybeFractions = std::optional<Fractions>;

/// Collects `element(0)`, ..., `element(count - 1)`.
Fractions collect(int64_t count, llvm::function_ref<MaybeFraction(int64_t)> element) {
  Fractions fractions;
  for (int64_t i = 0; i < count; ++i)
    fractions.push_back(element(i).value_or(kUnknownFraction));
  return fractions;
}

bool areKnown(ArrayRef<Fraction> fractions) {
  return llvm::all_of(fractions, std::mem_fn(&Fraction::isKnown));
}

MaybeFraction fractionAt(const Tensor &tensor, int64_t index) {
  if (!isFloat(tensor.element()))
    return Fraction{tensor.integerAt(index)};
  const double number = tensor.numberAt(index);
  for (int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2) {
    const double numerator = number * double(denominator);
    if (std::abs(numerator) <= double(kMaxElements) && numerator == std::floor(numerator))
      return Fraction{int64_t(numerator), denominator};
  }
  return {};
}

/// True or false, if the bounds prove one of them.
MaybeFraction decide(bool surelyTrue, bool surelyFalse) {
  return surelyTrue || surelyFalse ? MaybeFraction(Fraction{surelyTrue}) : std::nullopt;
}

/// Rounds towards zero. The divisor is positive.
Dim truncatedQuotient(Dim dividend, Dim divisor) {
  const Dim exact = floorDiv(dividend, divisor);
  if (exact * divisor == dividend)
    return exact;
  return floorDiv(maxDim(dividend, 0), divisor) - floorDiv(maxDim(0 - dividend, 0), divisor);
}

MaybeFraction quotient(Dim a, Dim b, bool isReal) {
  if (b.least() <= 0)
    return {};
  if (!isReal || floorDiv(a, b) * b == a)
    return Fraction{truncatedQuotient(a, b)};
  return b.isStatic() ? MaybeFraction(Fraction{a, b.value()}) : std::nullopt;
}

MaybeFraction combine(BinaryFn fn, const Fraction &left, const Fraction &right, bool isReal) {
  const int64_t denominator = checkedMul(left.denominator, right.denominator);
  const Dim a = left.numerator * right.denominator;
  const Dim b = right.numerator * left.denominator;
  switch (fn) {
  case BinaryFn::Add:
    return Fraction{a + b, denominator};
  case BinaryFn::Sub:
    return Fraction{a - b, denominator};
  case BinaryFn::Mul:
    return Fraction{left.numerator * right.numerator, denominator};
  case BinaryFn::Div:
    return quotient(a, b, isReal);
  case BinaryFn::Mod:
    return b.least() > 0 ? MaybeFraction(Fraction{a - floorDiv(a, b) * b, denominator})
                         : std::nullopt;
  case BinaryFn::Max:
    return Fraction{maxDim(a, b), denominator};
  case BinaryFn::Min:
    return Fraction{minDim(a, b), denominator};
  case BinaryFn::Equal:
    return decide(a == b, (a - b).least() > 0 || (a - b).most() < 0);
  case BinaryFn::Less:
    return decide((a - b).most() < 0, (a - b).least() >= 0);
  case BinaryFn::LessOrEqual:
    return decide((a - b).most() <= 0, (a - b).least() > 0);
  default:
    return {};
  }
}

MaybeFraction transform(UnaryFn fn, const Fraction &x) {
  switch (fn) {
  case UnaryFn::Neg:
    return Fraction{0 - x.numerator, x.denominator};
  case UnaryFn::Abs:
    return Fraction{maxDim(x.numerator, 0 - x.numerator), x.denominator};
  case UnaryFn::Relu:
    return Fraction{maxDim(x.numerator, 0), x.denominator};
  case UnaryFn::Floor:
    return Fraction{floorDiv(x.numerator, x.denominator)};
  case UnaryFn::Ceil:
    return Fraction{ceilDiv(x.numerator, Dim(x.denominator))};
  default:
    return {};
  }
}

MaybeFraction convert(const Fraction &x, ElementType to) {
  using enum ElementType;
  if (to == Bool)
    return decide(x.numerator.least() > 0 || x.numerator.most() < 0, x.numerator == 0);
  if (to == F32 || to == F64)
    return x;
  const bool fits = to == I64 || (to == I32 && x.numerator.least() >= INT32_MIN &&
                                  x.numerator.most() <= INT32_MAX);
  return fits ? MaybeFraction(Fraction{truncatedQuotient(x.numerator, x.denominator)})
              : std::nullopt;
}

/// One element of a pointwise operator's result, from those of its operands.
MaybeFraction pointwise(const Node &node, ArrayRef<Fraction> x) {
  if (node.as<SelectOp>() && x[0].isKnown() && x[0].numerator.isStatic())
    return x[x[0].numerator == 0 ? 2 : 1];
  if (!areKnown(x))
    return {};
  if (const auto *binary = node.as<BinaryOp>())
    return combine(binary->fn, x[0], x[1], isFloat(node.input()->element()));
  if (const auto *unary = node.as<UnaryOp>())
    return transform(unary->fn, x[0]);
  if (const auto *cast = node.as<CastOp>())
    return convert(x[0], cast->to);
  return node.as<ReshapeOp>() ? MaybeFraction(x[0]) : std::nullopt;
}

MaybeFractions mapElements(const Node &node, ArrayRef<Fractions> operands) {
  const int64_t count = node.output()->type().elementCount().value();
  return collect(count, [&](int64_t i) -> MaybeFraction {
    Fractions elements;
    for (const Fractions &operand : operands) {
      if (operand.size() != 1 && int64_t(operand.size()) != count)
        return {};
      elements.push_back(operand[operand.size() == 1 ? 0 : i]);
    }
    return pointwise(node, elements);
  });
}

MaybeFractions reduceAll(const Node &node, const Fractions &elements) {
  static const std::map<ReduceKind, BinaryFn> kSteps = {{ReduceKind::Sum, BinaryFn::Add},
                                                        {ReduceKind::Product, BinaryFn::Mul},
                                                        {ReduceKind::Max, BinaryFn::Max},
                                                        {ReduceKind::Min, BinaryFn::Min}};
  const auto step = kSteps.find(node.as<ReduceOp>()->kind);
  if (step == kSteps.end() || elements.empty() || !areKnown(elements) ||
      node.output()->type().elementCount() != 1)
    return {};
  Fraction total = elements[0];
  for (const Fraction &element : llvm::drop_begin(elements))
    total = *combine(step->second, total, element, false);
  return Fractions{total};
}

bool movesElements(const Node &node) {
  return node.as<ConcatOp>() || node.as<SliceOp>() || node.as<GatherOp>() ||
         node.as<TransposeOp>() || node.as<ExpandOp>();
}

/// Runs the real kernel on the elements' serial numbers, to see where each of them goes.
MaybeFractions moveElements(const Node &node, ArrayRef<Fractions> operands,
                            ArrayRef<Knowledge> known, const ImportOptions &options) {
  const bool hasIndices = node.as<GatherOp>();
  const auto *slice = node.as<SliceOp>();
  if (elementBits(node.output()->element()) < 32 || (hasIndices && !known[1].tensor) ||
      (slice && !isStatic(slice->starts)))
    return {};
  Fractions numbered;
  Tensors serials;
  for (size_t i = 0; i < (hasIndices ? 1 : operands.size()); ++i) {
    Tensor &tensor = serials.emplace_back(node.input(i)->type());
    for (int64_t index = 0; index < tensor.elementCount(); ++index)
      tensor.setInteger(index, int64_t(numbered.size()) + index);
    llvm::append_range(numbered, operands[i]);
  }
  if (hasIndices)
    serials.push_back(known[1].tensor);
  const Tensor moved = options.evaluate(node, serials)[0];
  return collect(moved.elementCount(), [&](int64_t i) { return numbered[moved.integerAt(i)]; });
}

} // namespace

MaybeFractions fractionsOf(const Knowledge &known) {
  if (!known.tensor || !isShapeSized(known.tensor.type()))
    return known.fractions;
  return collect(known.tensor.elementCount(),
                 [&](int64_t i) { return fractionAt(known.tensor, i); });
}

MaybeFractions evaluateFractions(const Node &node, ArrayRef<Knowledge> known,
                                 const ImportOptions &options) {
  if (const auto *sizes = node.as<DimValuesOp>())
    return collect(int64_t(sizes->values.size()),
                   [&](int64_t i) { return Fraction{sizes->values[i]}; });
  std::vector<Fractions> operands;
  for (const Knowledge &operand : known) {
    MaybeFractions fractions = fractionsOf(operand);
    if (!fractions)
      return {};
    operands.push_back(std::move(*fractions));
  }
  if (movesElements(node))
    return moveElements(node, operands, known, options);
  return node.as<ReduceOp>() ? reduceAll(node, operands[0]) : mapElements(node, operands);
}

bool isShapeArithmetic(const Node &node) {
  const auto isSmall = [](const Value *value) { return value && isShapeSized(value->type()); };
  return (movesElements(node) || node.as<ReshapeOp>() || node.as<ReduceOp>() ||
          node.as<BinaryOp>() || node.as<UnaryOp>() || node.as<CastOp>() || node.as<SelectOp>()) &&
         isSmall(node.output()) && llvm::all_of(node.inputs(), isSmall);
}

bool isShapeSized(const TensorType &type) {
  return type.isStatic() && type.elementCount().value() <= kMaxShapeElements;
}

Knowledge evaluateSymbolically(const Node &node, ArrayRef<Knowledge> operands,
                               const ImportOptions &options) {
  const TensorType &type = node.output()->type();
  MaybeFractions fractions =
      isShapeSized(type) ? evaluateFractions(node, operands, options) : std::nullopt;
  if (!fractions || !areKnown(*fractions))
    return {};
  if (llvm::any_of(*fractions, [](auto &x) { return !x.numerator.isStatic(); }))
    return {.fractions = std::move(fractions)};
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elementCount(); ++i) {
    const auto [numerator, denominator] = (*fractions)[i];
    if (denominator == 1)
      tensor.setInteger(i, numerator.value());
    else
      tensor.setNumber(i, double(numerator.value()) / double(denominator));
  }
  return {tensor};
}

} // namespace dlac::importer
