#include "targets/nvdla/legalize/fp16/BlockFloat.h"

#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// The mantissa of a power starts this large, which leaves the small ones 26 octaves.
constexpr double kLargestMantissa = 0x1p12;
/// How far below the others a masked exponent lies. Two such still have a difference.
constexpr double kMaskedScore = 0x1p14;

double topOf(const BlockFloat &x) {
  return x.isExponential ? 1 : kLargestMantissa;
}

} // namespace

Value *BlockArithmetic::multiply(Value *a, Value *b) {
  return a && b ? builder_.binary(BinaryFn::Mul, a, b) : a ? a : b;
}

/// One factor at a time, since the whole power may not fit. A null `x` is 1.
Value *BlockArithmetic::timesPower(Value *x, Value *base, double exponent) {
  const double whole = std::trunc(exponent);
  Value *factor = whole < 0 ? builder_.unary(UnaryFn::Reciprocal, base) : base;
  for (int i = 0; i < std::abs(whole); ++i)
    x = multiply(x, factor);
  return whole == exponent
             ? x
             : multiply(x, withNumber(builder_, BinaryFn::Pow, base, exponent - whole));
}

/// The unit in which the number is about as large as the mantissa can be.
std::optional<double> BlockArithmetic::unitFor(const BlockFloat &x, double number) {
  const double share = number / (x.gain * x.most);
  const double unit = x.isExponential ? std::log(share) : std::pow(share, 1 / x.degree);
  if (!(std::abs(unit) < kHalfMax / 2))
    return std::nullopt;
  // It is stored in fp16, and the mantissa must make up for that rounding.
  return roundedToHalf(x.isExponential ? unit : std::max<double>(unit, kHalfLeastNormal));
}

Value *BlockArithmetic::unitOf(const BlockFloat &x) {
  if (x.unit)
    return x.unit;
  Value *first = builder_.unary(UnaryFn::Abs, x.factors.front());
  return x.factors.front() == x.factors.back()
             ? first
             : builder_.binary(BinaryFn::Max, first,
                               builder_.unary(UnaryFn::Abs, x.factors.back()));
}

/// The unit of a power must have a reciprocal.
Value *BlockArithmetic::floored(const BlockFloat &x, Value *unit, double least) {
  return x.isExponential ? unit
                         : builder_.unary(UnaryFn::Clip, unit,
                                          std::max<double>(least, kHalfLeastNormal), INFINITY);
}

/// The new unit is nowhere smaller than the old.
BlockFloat BlockArithmetic::inUnit(const BlockFloat &x, Value *unit) {
  BlockFloat result{x.isExponential, x.degree, unit, nullptr, x.gain, x.most};
  if (x.isExponential) {
    Value *distance = builder_.binary(BinaryFn::Sub, x.unit, unit);
    result.mantissa = multiply(x.mantissa, builder_.unary(UnaryFn::Exp, distance));
    return result;
  }
  Value *inverse = builder_.unary(UnaryFn::Reciprocal, unit);
  if (x.unit) {
    result.mantissa = timesPower(x.mantissa, multiply(x.unit, inverse), x.degree);
    return result;
  }
  const double size = std::exp2(std::floor(std::log2(kLargestMantissa) / x.degree));
  const auto ratioOf = [&](Value *factor) {
    return times(builder_, multiply(factor, inverse), size);
  };
  Value *ratio = ratioOf(x.factors.front());
  result.mantissa = x.factors.front() == x.factors.back()
                        ? timesPower(nullptr, ratio, x.degree)
                        : multiply(ratio, ratioOf(x.factors.back()));
  result.most = std::pow(size, x.degree);
  result.gain /= result.most;
  return result;
}

BlockFloat BlockArithmetic::settled(const BlockFloat &x) {
  return x.unit ? x : inUnit(x, floored(x, unitOf(x)));
}

BlockFloat BlockArithmetic::sharedAlong(const BlockFloat &x, const Ints &axes) {
  Value *unit = unitOf(x);
  ReduceOp largest{ReduceKind::Max};
  llvm::copy_if(axes, std::back_inserter(largest.axes),
                [&](int64_t axis) { return unit->size(axis) > 1; });
  if (!largest.axes.empty())
    return inUnit(x, floored(x, builder_.add(largest, {unit})));
  return x.mantissa ? x : inUnit(x, floored(x, unit));
}

BlockFloat BlockArithmetic::combined(BinaryFn fn, const BlockFloat &a, const BlockFloat &b) {
  Value *unit = floored(a, builder_.binary(BinaryFn::Max, unitOf(a), unitOf(b)));
  const BlockFloat first = inUnit(a, unit), second = inUnit(b, unit);
  // The least power of two times the first's gain that keeps the sum under twice the usual top.
  const double total = first.gain * first.most + second.gain * second.most;
  const double gain =
      first.gain * std::exp2(std::ceil(std::log2(total / first.gain / topOf(a))) - 1);
  Value *mantissa = builder_.binary(fn, times(builder_, first.mantissa, first.gain / gain),
                                    times(builder_, second.mantissa, second.gain / gain));
  return {a.isExponential, a.degree, unit, mantissa, gain, total / gain};
}

std::optional<BlockFloat> BlockArithmetic::combined(BinaryFn fn, const BlockFloat &a,
                                                    double number) {
  const std::optional<double> own = unitFor(a, number);
  if (!own)
    return std::nullopt;
  const double centre = *own;
  Value *unit = a.isExponential ? builder_.unary(UnaryFn::Clip, a.unit, centre, INFINITY)
                                : floored(a, unitOf(a), centre);
  BlockFloat result = inUnit(a, unit);
  if (result.most > 2 * topOf(a)) {
    result.mantissa = times(builder_, result.mantissa, 0.25);
    result.most /= 4;
    result.gain *= 4;
  }
  Value *term = nullptr;
  if (a.isExponential) {
    Value *distance = withNumber(builder_, BinaryFn::Sub, unit, centre);
    term = builder_.unary(UnaryFn::Exp, builder_.unary(UnaryFn::Neg, distance));
    term = times(builder_, term, number / result.gain / std::exp(centre));
  } else {
    Value *ratio = times(builder_, builder_.unary(UnaryFn::Reciprocal, unit),
                         std::pow(number / result.gain, 1 / a.degree));
    term = timesPower(nullptr, ratio, a.degree);
  }
  result.mantissa = builder_.binary(fn, result.mantissa, term);
  result.most *= 2;
  return result;
}

BlockFloat BlockArithmetic::ofTensor(Value *x, double degree) {
  Value *unit = timesPower(nullptr, builder_.unary(UnaryFn::Abs, x), 1 / degree);
  return {false, degree, unit, builder_.unary(UnaryFn::Sign, x)};
}

BlockFloat BlockArithmetic::timesTensor(const BlockFloat &x, Value *factor, double bound) {
  BlockFloat result = settled(x);
  if (x.isExponential) {
    // A score that a mask takes out must not become the unit of the others.
    Value *isKept = builder_.unary(UnaryFn::Abs, builder_.unary(UnaryFn::Sign, factor));
    Value *mask = times(builder_, withNumber(builder_, BinaryFn::Sub, isKept, 1), kMaskedScore);
    result.unit = builder_.binary(BinaryFn::Add, result.unit, mask);
  } else if (factor->constant() && std::isnormal(bound)) {
    const double scale = std::exp2(std::ceil(std::log2(bound)));
    factor = times(builder_, factor, 1 / scale);
    result.gain *= scale;
  } else if (!(bound <= 1)) {
    const BlockFloat other = ofTensor(factor, x.degree);
    result.unit = multiply(result.unit, other.unit);
    factor = other.mantissa;
  }
  result.mantissa = multiply(result.mantissa, factor);
  return result;
}

std::optional<BlockFloat> BlockArithmetic::selected(Value *condition, const BlockFloat &x,
                                                    double number, bool numberIf) {
  BlockFloat result = settled(x);
  const std::optional<double> unit = number > 0        ? unitFor(result, number)
                                     : x.isExponential ? -kMaskedScore
                                                       : kHalfLeastNormal;
  if (!unit)
    return std::nullopt;
  const double power = x.isExponential ? std::exp(*unit) : std::pow(*unit, x.degree);
  const auto select = [&](Value *kept, double other) {
    Value *constant = builder_.scalar(kept->element(), other);
    return numberIf ? builder_.select(condition, constant, kept)
                    : builder_.select(condition, kept, constant);
  };
  Value *mantissa = result.mantissa ? result.mantissa : builder_.scalar(result.unit->element(), 1);
  result.mantissa = select(mantissa, number > 0 ? number / result.gain / power : 0);
  result.unit = select(result.unit, *unit);
  return result;
}

BlockFloat BlockArithmetic::raised(const BlockFloat &x, double exponent) {
  BlockFloat result = settled(x);
  if (result.mantissa)
    result.mantissa = timesPower(nullptr, result.mantissa, exponent);
  result.gain = std::pow(result.gain, exponent);
  result.most = std::pow(result.most, exponent);
  result.degree *= exponent;
  // A cube root's exponent is only nearly a third.
  if (isNear(result.degree, std::round(result.degree)))
    result.degree = std::round(result.degree);
  return result;
}

BlockFloat BlockArithmetic::product(const BlockFloat &a, const BlockFloat &b) {
  const BlockFloat above = settled(a.degree > 0 ? a : b), below = settled(a.degree > 0 ? b : a);
  return {a.isExponential,
          above.degree,
          builder_.binary(a.isExponential ? BinaryFn::Sub : BinaryFn::Div, above.unit, below.unit),
          multiply(above.mantissa, below.mantissa),
          above.gain * below.gain,
          above.most * below.most};
}

BlockFloat BlockArithmetic::moved(const BlockFloat &x, const Node &node) {
  const auto move = [&](Value *value) {
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    operands[0] = builder_.expand(value, node.input()->shape());
    return builder_.add(node.op(), operands);
  };
  BlockFloat result = x;
  for (Value **part : {&result.unit, &result.mantissa})
    if (*part)
      *part = move(*part);
  if (!x.factors.empty())
    result.factors = {move(x.factors.front())};
  if (!x.factors.empty() && x.factors.front() != x.factors.back())
    result.factors.push_back(move(x.factors.back()));
  return result;
}

Value *BlockArithmetic::valueOf(const BlockFloat &given, Value *factor) {
  const BlockFloat x = settled(given);
  if (x.isExponential) {
    Value *power = builder_.unary(UnaryFn::Exp, times(builder_, x.unit, x.degree));
    return times(builder_, multiply(multiply(power, x.mantissa), factor), x.gain);
  }
  // The mantissa is brought near 1. What is left of the gain comes last, unless it is what keeps a
  // high power of the unit in range.
  const double size = std::exp2(std::round(std::log2(x.most)));
  double gain = x.gain * size;
  Value *unit = x.unit;
  if (const double root = std::exp2(std::round(std::log2(gain) / x.degree));
      root < 1 && std::abs(x.degree) > 1) {
    unit = times(builder_, unit, root);
    gain /= std::pow(root, x.degree);
  }
  Value *mantissa = times(builder_, x.mantissa, 1 / size);
  Value *result = factor ? multiply(timesPower(factor, unit, x.degree), mantissa)
                         : timesPower(mantissa, unit, x.degree);
  return times(builder_, result, isNear(gain, 1) ? 1 : gain);
}

Value *BlockArithmetic::logarithmOf(const BlockFloat &x) {
  if (!x.isExponential)
    return times(builder_, builder_.unary(UnaryFn::Log, valueOf(raised(x, 1 / x.degree))),
                 x.degree);
  Value *result = times(builder_, x.unit, x.degree);
  if (x.mantissa)
    result = builder_.binary(BinaryFn::Add, result, builder_.unary(UnaryFn::Log, x.mantissa));
  return x.gain == 1 ? result : withNumber(builder_, BinaryFn::Add, result, std::log(x.gain));
}

} // namespace dlac::nvdla::backend
