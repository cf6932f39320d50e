#include "frontend/common/sizes/Estimator.h"

#include "frontend/common/Resolver.h"
#include "support/Affixes.h"

namespace dlac::importer {
namespace {

/// No model's dimension has such a name.
constexpr char kUnknownPrefix[] = "\nunknown ";
/// Arithmetic that lies further back counts as unknown.
constexpr int kMostFollowedNodes = 200;

/// Narrower and unsigned integers wrap around too soon.
bool isFollowed(const Value *value) {
  using enum ElementType;
  static constexpr ElementType kTypes[] = {I64, I32, F32, F64, Bool};
  return llvm::is_contained(kTypes, value->element());
}

} // namespace

Shape Estimator::unknownsOf(Dim estimate) {
  Shape unknowns;
  for (const Dim symbol : estimate.symbols())
    if (startsWith(symbol.symbolName(), kUnknownPrefix))
      unknowns.push_back(symbol);
  return unknowns;
}

Dim Estimator::newUnknown(int64_t least, int64_t most) {
  if (resolver_.outer())
    return resolver_.outer()->estimator().newUnknown(least, most);
  return Dim::symbol(text(kUnknownPrefix, unknownCount_++), least, most);
}

void Estimator::addCounter(const Value *counter, int64_t most) {
  elements_[counter] = {{newUnknown(0, std::max<int64_t>(most, 1))}};
}

/// Empty if nothing is known of any element.
Fractions Estimator::follow(const Value *value, int depth) {
  const Knowledge known = resolver_.known(value);
  if (known.tensor || known.fractions)
    return *fractionsOf(known);
  if (const Value *outer = resolver_.captured(value))
    return resolver_.outer()->estimator().elementsOf(outer, depth);
  const Node *node = value->producer();
  if (!node || value != node->output() || !isFollowed(value) || depth > kMostFollowedNodes ||
      !isShapeArithmetic(*node))
    return {};
  std::vector<Knowledge> operands;
  for (const Value *operand : node->inputs())
    operands.push_back({resolver_.constant(operand), elementsOf(operand, depth + 1)});
  try {
    return evaluateFractions(*node, operands, resolver_.options()).value_or(Fractions());
  } catch (const Error &) {
    // The expression has overflowed, or an index is at fault. The run will tell.
    return {};
  }
}

Fractions Estimator::elementsOf(const Value *value, int depth) {
  if (const auto found = elements_.find(value); found != elements_.end())
    return found->second;
  Fractions elements = isShapeSized(value->type()) ? follow(value, depth) : Fractions();
  elements.resize(value->type().elementCount().value(), kUnknownFraction);
  if (isInteger(value->element()) && !llvm::all_of(elements, std::mem_fn(&Fraction::isKnown))) {
    const auto &boundsOf = resolver_.options().integerBounds;
    const auto [least, most] = boundsOf ? boundsOf(*value) : std::pair(-INT64_MAX, INT64_MAX);
    for (Fraction &element : elements)
      if (!element.isKnown())
        element = {newUnknown(least, most)};
  }
  return elements_[value] = elements;
}

Shape Estimator::estimate(const Value *value) {
  if (!isInteger(value->element()))
    refuse("it takes its sizes from ", value->type(), ", which must hold integers");
  if (const Tensor fixed = resolver_.constant(value))
    return toShape(fixed.integers());
  constexpr int64_t kMostElements = 1 << 12;
  if (!value->type().isStatic() || value->type().elementCount().value() > kMostElements)
    refuse("it takes its sizes from ", value->type(),
           ", but their count must be fixed, and at most ", kMostElements);
  Shape estimates;
  for (const Fraction &element : elementsOf(value, 0))
    estimates.push_back(settle(element.numerator));
  return estimates;
}

bool Estimator::isAlways(const Value *value, int64_t index, int64_t number) {
  const Fraction element = elementsOf(value, 0)[index];
  return element.isKnown() && element.numerator == Dim(number) * element.denominator;
}

void Estimator::noteRead(Dim estimate, Dim symbol) {
  const Shape unknowns = unknownsOf(estimate);
  if (unknowns.size() == 1 && isExact(estimate - unknowns[0]))
    reads_.emplace_back(unknowns[0], symbol - (estimate - unknowns[0]));
  else if (!unknowns.empty())
    reads_.emplace_back(estimate, symbol);
}

Dim Estimator::settle(Dim estimate) const {
  if (resolver_.outer())
    estimate = resolver_.outer()->estimator().settle(estimate);
  for (const std::pair<Dim, Dim> &read : reads_) {
    if (isExact(estimate))
      break;
    if (isExact(estimate - read.first))
      return read.second + (estimate - read.first);
    estimate = estimate.substitute(
        [&](Dim symbol) { return symbol == read.first ? read.second : symbol; });
  }
  return estimate;
}

} // namespace dlac::importer
