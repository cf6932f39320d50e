// Element-wise operators of several operands.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/rules/Rules.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;
using enum BinaryFn;

double scaleOf(const OperatorImport &n, size_t index) {
  return n.encoding(index).scale;
}

/// Two operands in steps of twice the larger scale, with `shift` more bits.
struct Aligned {
  Aligned(OperatorImport &n, int64_t shift) : scale(2 * std::max(scaleOf(n, 0), scaleOf(n, 1))) {
    for (const size_t i : {0, 1})
      operands[i] = rescale(n, {.input = n.encoding(i), .inputShift = shift}, n.input(i),
                            scaleOf(n, i) / scale);
  }

  double scale;
  Value *operands[2];
};

/// Old LSTMs add i16 whose scales are powers of two by shifting. Null for other scales.
Value *sumByShifts(OperatorImport &n, BinaryFn fn, const RequantizeOp &result) {
  const std::optional<int64_t> wanted = exponentOf(result.output.scale);
  Values terms;
  for (const size_t i : {0, 1}) {
    const std::optional<int64_t> own = exponentOf(scaleOf(n, i));
    if (!own || !wanted || *own > *wanted)
      return nullptr;
    terms.push_back(roundingShift(n, n.input(i), *wanted - *own));
  }
  return n.add(result, {n.apply(fn, terms[0], terms[1])});
}

template <BinaryFn fn, class Options>
Results addOrSubtract(OperatorImport &n) {
  const Options &o = n.options<Options>();
  if (!n.isQuantized())
    return activated(n, n.apply(fn, n.input(0), n.input(1)), o.activation());
  const RequantizeOp result = toResult(n, o.activation());
  if (result.storage == I16 && n.hasOptions<Options>() && o.shifts_int16())
    if (Value *sum = sumByShifts(n, fn, result))
      return sum;
  const int shift = result.storage == I16 ? 15 : 20;
  const Aligned terms(n, shift);
  return rescale(n, result, n.apply(fn, terms.operands[0], terms.operands[1]),
                 terms.scale / std::ldexp(result.output.scale, shift));
}

Results squaredDifference(OperatorImport &n) {
  if (!n.isQuantized()) {
    Value *difference = n.minus(n.input(0), n.input(1));
    return n.times(difference, difference);
  }
  const int shift = n.input()->element() == I16 ? 0 : 7;
  const Aligned terms(n, shift);
  Value *difference = n.minus(terms.operands[0], terms.operands[1]);
  return rescale(n, toResult(n), n.times(difference, difference),
                 terms.scale * terms.scale / std::ldexp(n.resultEncoding().scale, 2 * shift));
}

Value *centredInput(OperatorImport &n, size_t index) {
  return centred(n, n.input(index), n.encoding(index));
}

Results multiply(OperatorImport &n) {
  const schema::Activation activation = n.options<schema::Mul>().activation();
  if (!n.isQuantized())
    return activated(n, n.times(n.input(0), n.input(1)), activation);
  const RequantizeOp result = toResult(n, activation);
  Value *product = n.times(centredInput(n, 0), centredInput(n, 1));
  // From i16 to bytes, all are taken as fractions of 1.
  if (n.input()->element() == I16 && result.storage != I16)
    return roundingShift(n, rescaleBy(n, {.storage = I16}, product, FixedFactor{1 << 16}), 8,
                         result);
  return rescale(n, result, product, scaleOf(n, 0) * scaleOf(n, 1) / result.output.scale);
}

Results divide(OperatorImport &n) {
  const schema::Activation activation = n.options<schema::Div>().activation();
  if (!n.isQuantized())
    return activated(n, n.over(n.input(0), n.input(1)), activation);
  const RequantizeOp result = toResult(n, activation);
  const auto zerosOf = [&](Value *x) {
    return n.add(FixedPointOp{FixedPointFn::LeadingZeros}, {x});
  };
  Value *divisor = centredInput(n, 1);
  Value *x = n.times(centredInput(n, 0), n.unary(UnaryFn::Sign, divisor));
  divisor = n.expand(n.unary(UnaryFn::Abs, divisor), x->shape());
  // The dividend is first shifted as far left as it goes.
  Value *headroom = n.minus(zerosOf(n.choose(n.less(x, 0), n.unary(UnaryFn::Not, x), x)), 1);
  Value *quotient =
      rescaleBy(n, {}, x, n.add(FixedPointOp{FixedPointFn::Reciprocal}, {divisor}), headroom);
  const FixedFactor factor = toFixedPoint(scaleOf(n, 0) / (scaleOf(n, 1) * result.output.scale));
  Value *exponents = n.minus(n.plus(zerosOf(divisor), factor.exponent - 31), headroom);
  return rescaleBy(n, result, quotient, n.filled(exponents->type(), double(factor.multiplier)),
                   exponents);
}

Results prelu(OperatorImport &n) {
  if (!n.isQuantized())
    return n.apply(PRelu, n.input(0), n.input(1));
  const RequantizeOp result = toResult(n);
  const double resultScale = result.output.scale;
  Value *x = n.raiseRank(centredInput(n, 0), n.input(1)->rank());
  Value *slopes = centred(n, n.raiseRank(n.input(1), x->rank()), n.encoding(1));
  return n.choose(
      n.less(x, 0),
      rescale(n, result, n.times(x, slopes), scaleOf(n, 0) * scaleOf(n, 1) / resultScale),
      rescale(n, result, x, scaleOf(n, 0) / resultScale));
}

template <BinaryFn fn, bool swaps = false, bool negates = false>
Results compare(OperatorImport &n) {
  Value *operands[] = {n.input(0), n.input(1)};
  // LiteRT orders i16 as they are stored.
  if (n.isQuantized() && (fn == Equal || n.input()->element() != I16))
    for (const size_t i : {0, 1})
      operands[i] =
          rescale(n, {.input = n.encoding(i), .inputShift = 8}, operands[i], scaleOf(n, i));
  Value *holds = n.apply(fn, operands[swaps], operands[!swaps]);
  return negates ? n.unary(UnaryFn::Not, holds) : holds;
}

/// As in LiteRT, these take quantised integers as they are.
template <BinaryFn fn>
Results plainBinary(OperatorImport &n) {
  return n.apply(fn, n.input(0), n.input(1));
}

Results floorDivide(OperatorImport &n) {
  Value *a = n.input(0), *b = n.input(1);
  if (isFloat(a->element()))
    return n.unary(UnaryFn::Floor, n.over(a, b));
  return n.over(n.minus(a, n.apply(Mod, a, b)), b);
}

Results addAll(OperatorImport &n) {
  Values terms = n.allInputs();
  for (size_t i = 0; n.isQuantized() && i < terms.size(); ++i) {
    if (terms[i]->element() != n.input()->element() || n.encoding(i) != n.encoding())
      refuse("its inputs must all have one type, scale and zero point");
    terms[i] = centredInput(n, i);
  }
  Value *sum = std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                               [&](Value *a, Value *b) { return n.plus(a, b); });
  return n.isQuantized() ? rescaleSumOfBytes(n, sum, int64_t(terms.size())) : sum;
}

Results angleOf(OperatorImport &n) {
  Value *y = n.input(0), *x = n.input(1);
  const auto isNegative = [&](Value *v) {
    return n.apply(Or, n.less(v, 0), n.less(n.over(1, v), 0));
  };
  Value *angle = n.choose(n.equal(y, 0), y, n.unary(UnaryFn::Atan, n.over(y, x)));
  Value *turn =
      n.choose(isNegative(y), n.scalar(y->element(), -std::numbers::pi), std::numbers::pi);
  return n.choose(isNegative(x), n.plus(angle, turn), angle);
}

/// In the first version a vector of conditions chooses whole rows.
template <bool choosesRows>
Results choose(OperatorImport &n) {
  Value *condition = n.input();
  if (choosesRows && condition->rank() == 1 && n.input(1)->rank() > 1)
    condition = n.placeAt(condition, 0, n.input(1)->rank());
  return n.choose(condition, n.input(1), n.input(2));
}

constexpr Rule kArithmeticRules[] = {
    {"ADD", "binary requantize", addOrSubtract<Add, schema::Add>, RuleKind::Pointwise},
    {"ADD_N", "binary requantize", addAll, RuleKind::Pointwise},
    {"ATAN2", "binary unary select", angleOf},
    {"BITWISE_XOR", "binary", plainBinary<Xor>},
    {"DIV", "binary requantize fixed_point", divide, RuleKind::Pointwise},
    {"EQUAL", "binary requantize", compare<Equal>},
    {"FLOOR_DIV", "binary unary", floorDivide},
    {"FLOOR_MOD", "binary", plainBinary<Mod>},
    {"GREATER", "binary requantize", compare<Less, true>},
    {"GREATER_EQUAL", "binary requantize", compare<LessOrEqual, true>},
    {"LESS", "binary requantize", compare<Less>},
    {"LESS_EQUAL", "binary requantize", compare<LessOrEqual>},
    {"LOGICAL_AND", "binary", plainBinary<And>},
    {"LOGICAL_OR", "binary", plainBinary<Or>},
    {"MAXIMUM", "binary", plainBinary<Max>, RuleKind::Pointwise},
    {"MINIMUM", "binary", plainBinary<Min>, RuleKind::Pointwise},
    {"MUL", "binary requantize", multiply, RuleKind::Pointwise},
    {"NOT_EQUAL", "binary unary requantize", compare<Equal, false, true>},
    {"POW", "binary", plainBinary<Pow>, RuleKind::Pointwise},
    {"PRELU", "binary requantize", prelu, RuleKind::Pointwise},
    {"RIGHT_SHIFT", "binary", plainBinary<ShiftRight>},
    {"SELECT", "select", choose<true>, RuleKind::Moves},
    {"SELECT_V2", "select", choose<false>, RuleKind::Moves},
    {"SQUARED_DIFFERENCE", "binary requantize", squaredDifference, RuleKind::Pointwise},
    {"SUB", "binary requantize", addOrSubtract<Sub, schema::Sub>, RuleKind::Pointwise},
};

} // namespace

ArrayRef<Rule> arithmeticRules() {
  return kArithmeticRules;
}

} // namespace dlac::importer::tflite
