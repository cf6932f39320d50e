// Operators that normalise along the last axis.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Tables.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/integer/IntegerLayers.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

/// The exponents of a softmax on bytes have so many bits before and behind the point.
constexpr int kExponentBits = 5, kExponentFraction = 26;

int64_t lastAxis(OperatorImport &n) {
  expectRank(n.input(), "its input", 1, kMaxRank);
  return n.input()->rank() - 1;
}

/// Each element less the greatest of its row, as i32.
Value *belowGreatest(OperatorImport &n) {
  return n.minus(n.cast(n.input(), I32),
                 n.cast(n.reduce(ReduceKind::Max, n.input(), {lastAxis(n)}), I32));
}

/// What takes a difference of bytes to an exponent.
FixedFactor exponentFactor(OperatorImport &n, double beta) {
  const double factor =
      std::min(std::ldexp(beta * n.encoding().scale, kExponentFraction), double(INT32_MAX));
  if (!(factor > 1))
    refuse("beta times its input's scale is ", beta * n.encoding().scale, ", which is too small");
  return toFixedPoint(factor);
}

/// The least difference whose exponent fits.
int64_t leastDifference(const FixedFactor &factor) {
  return -((int64_t(31) << kExponentFraction) >> factor.exponent);
}

Value *exponentials(Emitter &e, Value *differences, const FixedFactor &factor) {
  Value *powers = e.add(FixedPointOp{FixedPointFn::Exp, kExponentBits},
                        {rescaleBy(e, {}, differences, factor)});
  return e.choose(e.less(differences, leastDifference(factor)), 0, powers);
}

/// Looks 32768 * function(x) up, for x of an encoding. Gives i32.
Value *lookUpInt16(Emitter &e, Value *x, const Encoding &input,
                   llvm::function_ref<double(double)> function) {
  const Tensor table = preciseTableOf(function, input, {2. / 65535});
  return e.cast(e.add(LookupOp{}, {saturated(e, x, I16), e.constant(table)}), I32);
}

Value *softmaxOfInt16(OperatorImport &n, float beta) {
  const Encoding exponents{10. / 65535, INT16_MAX}, fractions{1. / 65535, INT16_MIN};
  Value *x = rescale(n, {.output = exponents}, belowGreatest(n),
                     n.encoding().scale * beta / exponents.scale);
  Value *powers = lookUpInt16(n, x, exponents, [](double power) { return std::exp(power); });
  Value *sum = n.reduce(ReduceKind::Sum, powers, {lastAxis(n)});
  Value *headroom = n.minus(n.add(FixedPointOp{FixedPointFn::LeadingZeros}, {sum}), 1);
  // The sum is brought between 1 and 2, with 16 bits behind the point.
  Value *half = n.apply(BinaryFn::ShiftRight, n.apply(BinaryFn::ShiftLeft, sum, headroom), 13);
  Value *fraction = n.minus(n.apply(BinaryFn::ShiftRight, n.plus(half, 1), 1), 65536 + 32768);
  Value *reciprocal =
      lookUpInt16(n, fraction, fractions, [](double part) { return 1 / (1 + part); });
  const RequantizeOp result{.storage = I16, .output = n.resultEncoding(), .least = 0};
  return rescaleBy(n, result, n.times(powers, reciprocal), n.filled(sum->type(), INT32_MAX),
                   n.minus(headroom, 30));
}

Results softmax(OperatorImport &n) {
  const float beta = n.options<schema::Softmax>().beta();
  if (!n.isQuantized())
    return n.add(SoftmaxOp{lastAxis(n)}, {n.scaled(n.input(), beta)});
  if (n.input()->element() == I16)
    return softmaxOfInt16(n, beta);
  Value *table = exponentials(n, n.cast(n.minus(0, n.iota(256)), I32), exponentFactor(n, beta));
  return n.add(IntegerSoftmaxOp{n.encoding(), beta, n.resultElement()},
               {n.input(), n.folded(table)});
}

Results logSoftmax(OperatorImport &n) {
  if (!n.isQuantized())
    return n.add(SoftmaxOp{lastAxis(n), true}, {n.input()});
  const ElementType storage = n.input()->element();
  if (storage == I16)
    refuse("LiteRT does not define it on i16; put it between DEQUANTIZE and QUANTIZE");
  const FixedFactor factor = exponentFactor(n, 1);
  Value *differences = belowGreatest(n);
  // The terms keep 19 bits behind the point, and are too large for roundingShift().
  Value *terms = n.apply(
      BinaryFn::ShiftRight,
      n.plus(n.apply(BinaryFn::ShiftRight, exponentials(n, differences, factor), 11), 1), 1);
  Value *logSum =
      n.add(FixedPointOp{FixedPointFn::Log}, {n.reduce(ReduceKind::Sum, terms, {lastAxis(n)})});
  // Far below the greatest, the result is the least anyway.
  Value *exponents =
      rescaleBy(n, {.least = -(1 << 30)}, n.maximum(differences, leastDifference(factor)), factor);
  const RequantizeOp result{.storage = storage, .output = {1. / 16, highestInteger(storage)}};
  Value *y = roundingShift(n, n.minus(exponents, logSum), kExponentFraction - 4, result);
  return n.choose(n.less(differences, leastDifference(factor)), lowestInteger(storage), y);
}

Results l2Normalize(OperatorImport &n) {
  if (n.options<schema::L2Norm>().activation() != schema::Activation_NONE)
    refuse("LiteRT does not apply its fused activation; make that an operator of its own");
  Value *x = n.isQuantized() ? centred(n, n.input(), n.encoding()) : n.input();
  Value *squares = n.reduce(ReduceKind::Sum, n.times(x, x), {lastAxis(n)});
  if (!n.isQuantized())
    return n.over(x, n.maximum(n.unary(UnaryFn::Sqrt, squares), 1e-6));
  const ElementType storage = n.input()->element();
  if (storage == I16)
    refuse("LiteRT does not define it on i16; put it between DEQUANTIZE and QUANTIZE");
  RequantizeOp result{.storage = storage, .output = {1. / 128, lowestInteger(storage) + 128}};
  Value *exponents = n.add(FixedPointOp{FixedPointFn::InverseSqrtExponent}, {squares});
  // The factor 128 comes before the first rounding for u8, and joins the exponent for i8.
  if (storage == U8)
    result.inputShift = 7;
  else
    exponents = n.plus(exponents, 7);
  return rescaleBy(n, result, x, n.add(FixedPointOp{FixedPointFn::InverseSqrt}, {squares}),
                   exponents);
}

Results localResponseNormalize(OperatorImport &n) {
  const auto &o = n.options<schema::Lrn>();
  const int64_t size = 2 * int64_t(o.radius()) + 1;
  return n.channelsLast(n.add(LrnOp{size, o.alpha() * double(size), o.beta(), o.bias()},
                              {n.channelsFirst(n.input())}));
}

constexpr Rule kNormalizationRules[] = {
    {"L2_NORMALIZATION", "reduce binary unary requantize fixed_point", l2Normalize},
    {"LOCAL_RESPONSE_NORMALIZATION", "lrn transpose", localResponseNormalize},
    {"LOG_SOFTMAX", "softmax requantize fixed_point", logSoftmax},
    {"SOFTMAX", "softmax integer_softmax", softmax},
};

} // namespace

ArrayRef<Rule> normalizationRules() {
  return kNormalizationRules;
}

} // namespace dlac::importer::tflite
