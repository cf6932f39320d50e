// Element-wise operators of one operand. On bytes each is a table, made when compiling.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Tables.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/integer/IntegerLayers.h"

#include <cmath>
#include <numbers>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

Value *lookUp(OperatorImport &n, Value *table, std::optional<UnaryOp> function) {
  return n.add(LookupOp{function.has_value(), function.value_or(UnaryOp()), n.encoding(),
                        n.resultEncoding()},
               {n.input(), table});
}

/// For a function that LiteRT tabulates in floats.
Value *tabulated(OperatorImport &n, std::optional<UnaryOp> op,
                 llvm::function_ref<float(float)> function) {
  return lookUp(
      n, n.constant(tableOf(function, n.input()->element(), n.encoding(), n.resultEncoding())), op);
}

/// For a function that LiteRT computes in fixed point. `compute` gets the input less its zero
/// point.
Value *computed(OperatorImport &n, std::optional<UnaryOp> op,
                llvm::function_ref<Value *(Value *)> compute) {
  const ElementType element = n.input()->element();
  if (element == I16)
    return compute(centred(n, n.input(), n.encoding()));
  Value *all = n.cast(n.plus(n.iota(256), lowestInteger(element) - n.encoding().zeroPoint), I32);
  return lookUp(n, n.folded(compute(all)), op);
}

double scaleRatio(const OperatorImport &n) {
  return n.encoding().scale / n.resultEncoding().scale;
}

Value *clamped(Emitter &e, Value *x, std::pair<float, float> bounds) {
  if (std::isinf(bounds.first))
    return x;
  if (std::isinf(bounds.second))
    return e.unary(UnaryFn::Relu, x);
  if (isFloat(x->element()))
    return e.unary(UnaryFn::Clip, x, bounds.first, bounds.second);
  return e.minimum(e.maximum(x, bounds.first), bounds.second);
}

/// A `most` of 0 is none.
template <int least, int most>
Results relu(OperatorImport &n) {
  const std::pair<float, float> bounds{least, most == 0 ? INFINITY : most};
  if (!n.isQuantized())
    return clamped(n, n.input(), bounds);
  RequantizeOp op = toResult(n, bounds);
  op.input = n.encoding();
  return rescale(n, op, n.input(), scaleRatio(n));
}

Results leakyRelu(OperatorImport &n) {
  const float alpha = n.options<schema::LeakyRelu>().alpha();
  const UnaryOp op{UnaryFn::LeakyRelu, alpha};
  if (!n.isQuantized())
    return n.add(op, {n.input()});
  return computed(n, op, [&](Value *x) {
    Value *below =
        rescale(n, {}, x, n.encoding().scale * std::abs(alpha) / n.resultEncoding().scale);
    below = alpha < 0 ? n.unary(UnaryFn::Neg, below) : below;
    return n.add(toResult(n), {n.choose(n.less(x, 0), below, rescale(n, {}, x, scaleRatio(n)))});
  });
}

/// The rounded product of i16 with the upper half of a multiplier.
Value *timesUpperHalf(Emitter &e, Value *x, const FixedFactor &factor) {
  const int64_t upper = std::min<int64_t>((factor.multiplier + 0x8000) >> 16, INT16_MAX);
  return rescaleBy(e, {}, x, FixedFactor{upper << 16});
}

Value *saturatingShift(Emitter &e, Value *x, int64_t shift) {
  return e.cast(e.add(RequantizeOp{.inputShift = shift, .storage = I16}, {x}), I32);
}

Results hardSwish(OperatorImport &n) {
  if (!n.isQuantized() || n.input()->element() == I16)
    return n.unary(UnaryFn::HardSwish, n.input());
  const float fineScale = float(n.encoding().scale) / 128;
  const FixedFactor toOutput = toFixedPoint(fineScale / float(n.resultEncoding().scale));
  const FixedFactor toGate = toFixedPoint(fineScale / (3.F / 32768));
  if (toOutput.exponent > 0)
    refuse("the scale of its input is more than 128 times that of its output");
  return computed(n, UnaryOp{UnaryFn::HardSwish}, [&](Value *x) {
    x = n.times(x, 128);
    // The gate goes from -1 to 1 as x goes from -3 to 3.
    Value *gate =
        toGate.exponent > 0
            ? saturatingShift(
                  n, timesUpperHalf(n, saturatingShift(n, x, toGate.exponent - 1), toGate), 1)
            : roundingShift(n, timesUpperHalf(n, x, toGate), -toGate.exponent);
    gate = n.apply(BinaryFn::ShiftRight, n.plus(gate, 32768), 1);
    Value *product = n.over(n.times(gate, timesUpperHalf(n, x, toOutput)), 32768);
    return roundingShift(n, product, -toOutput.exponent, toResult(n));
  });
}

template <bool isTanh>
Results logisticOrTanh(OperatorImport &n) {
  const UnaryOp op{isTanh ? UnaryFn::Tanh : UnaryFn::Sigmoid};
  if (!n.isQuantized())
    return n.add(op, {n.input()});
  if (n.input()->element() != I16)
    return tabulated(n, op, [](float x) { return isTanh ? std::tanh(x) : 1 / (1 + std::exp(-x)); });
  if (n.encoding().zeroPoint != 0 || n.resultEncoding().zeroPoint != 0 ||
      exponentOf(n.resultEncoding().scale) != -15)
    refuse("on i16 its zero points must be 0, and its output's scale 1/32768");
  return logisticOfInt16(n, n.input(), n.encoding().scale, isTanh);
}

Results gelu(OperatorImport &n) {
  const bool approximate = n.options<schema::Gelu>().approximate();
  const UnaryOp op{approximate ? UnaryFn::GeluTanh : UnaryFn::Gelu};
  if (!n.isQuantized())
    return n.add(op, {n.input()});
  constexpr auto kSqrtHalf = float(std::numbers::sqrt2 / 2);
  constexpr auto kSlope = float(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return tabulated(n, op, [&](float x) {
    return 0.5F * x *
           (approximate ? 1 + std::tanh(kSlope * (x + 0.044715F * x * x * x))
                        : std::erfc(x * -kSqrtHalf));
  });
}

Results elu(OperatorImport &n) {
  const UnaryOp op{UnaryFn::Elu, 1};
  return n.isQuantized() ? tabulated(n, op, [](float x) { return x < 0 ? std::expm1(x) : x; })
                         : n.add(op, {n.input()});
}

Results exponential(OperatorImport &n) {
  const UnaryOp op{UnaryFn::Exp};
  return n.isQuantized() ? tabulated(n, op, [](float x) { return std::exp(x); })
                         : n.add(op, {n.input()});
}

Results logarithm(OperatorImport &n) {
  if (!n.isQuantized())
    return n.unary(UnaryFn::Log, n.input());
  const auto least = float(n.resultEncoding().storedAs(n.resultElement()).least());
  return tabulated(n, std::nullopt, [&](float x) { return x <= 0 ? least : std::log(x); });
}

Results absolute(OperatorImport &n) {
  if (!n.isQuantized())
    return n.unary(UnaryFn::Abs, n.input());
  return computed(n, UnaryOp{UnaryFn::Abs}, [&](Value *x) {
    return rescale(n, toResult(n), n.unary(UnaryFn::Abs, x), scaleRatio(n));
  });
}

/// LiteRT cuts the fraction off, and stops the run at a negative number.
Results squareRoot(OperatorImport &n) {
  if (!n.isQuantized())
    return n.unary(UnaryFn::Sqrt, n.input());
  return computed(n, UnaryOp{UnaryFn::Sqrt}, [&](Value *x) {
    Value *root = n.unary(UnaryFn::Sqrt, n.times(n.cast(n.maximum(x, 0), F32), n.encoding().scale));
    return n.add(toResult(n), {n.cast(n.over(root, n.resultEncoding().scale), I64)});
  });
}

Results inverseSquareRoot(OperatorImport &n) {
  if (!n.isQuantized())
    return n.unary(UnaryFn::Reciprocal, n.unary(UnaryFn::Sqrt, n.input()));
  const RequantizeOp result = toResult(n);
  const auto scale = float(result.output.scale);
  if (result.storage == I16)
    return tabulated(n, std::nullopt,
                     [&](float x) { return x <= 0 ? INT16_MAX * scale : 1 / std::sqrt(x); });
  return computed(n, std::nullopt, [&](Value *x) {
    constexpr int64_t kFineBits = 20;
    Value *exponents =
        n.plus(n.add(FixedPointOp{FixedPointFn::InverseSqrtExponent}, {x}), kFineBits);
    Value *fine = rescaleBy(n, {}, n.filled(x->type(), 1),
                            n.add(FixedPointOp{FixedPointFn::InverseSqrt}, {x}), exponents);
    FixedFactor factor = toFixedPoint(1. / (std::sqrt(float(n.encoding().scale)) * scale));
    factor.exponent -= kFineBits;
    return n.choose(n.less(0, x), rescaleBy(n, result, fine, factor),
                    highestInteger(result.storage));
  });
}

template <UnaryFn fn>
Results plainUnary(OperatorImport &n) {
  return n.unary(fn, unquantizedInput(n));
}

Results square(OperatorImport &n) {
  return n.times(unquantizedInput(n), n.input());
}

constexpr Rule kActivationRules[] = {
    {"ABS", "unary lookup", absolute, RuleKind::Pointwise},
    {"CEIL", "unary", plainUnary<UnaryFn::Ceil>, RuleKind::Pointwise},
    {"COS", "unary", plainUnary<UnaryFn::Cos>, RuleKind::Pointwise},
    {"ELU", "unary lookup", elu, RuleKind::Pointwise},
    {"EXP", "unary lookup", exponential, RuleKind::Pointwise},
    {"FLOOR", "unary", plainUnary<UnaryFn::Floor>, RuleKind::Pointwise},
    {"GELU", "unary lookup", gelu, RuleKind::Pointwise},
    {"HARD_SWISH", "unary lookup", hardSwish, RuleKind::Pointwise},
    {"LEAKY_RELU", "unary lookup", leakyRelu, RuleKind::Pointwise},
    {"LOG", "unary lookup", logarithm, RuleKind::Pointwise},
    {"LOGICAL_NOT", "unary", plainUnary<UnaryFn::Not>},
    {"LOGISTIC", "unary lookup", logisticOrTanh<false>, RuleKind::Pointwise},
    {"NEG", "unary", plainUnary<UnaryFn::Neg>, RuleKind::Pointwise},
    {"RELU", "unary requantize", relu<0, 0>, RuleKind::Pointwise},
    {"RELU6", "unary requantize", relu<0, 6>, RuleKind::Pointwise},
    {"RELU_0_TO_1", "unary requantize", relu<0, 1>, RuleKind::Pointwise},
    {"RELU_N1_TO_1", "unary requantize", relu<-1, 1>, RuleKind::Pointwise},
    {"ROUND", "unary", plainUnary<UnaryFn::Round>, RuleKind::Pointwise},
    {"RSQRT", "unary lookup", inverseSquareRoot, RuleKind::Pointwise},
    {"SIGN", "unary", plainUnary<UnaryFn::Sign>, RuleKind::Pointwise},
    {"SIN", "unary", plainUnary<UnaryFn::Sin>, RuleKind::Pointwise},
    {"SQRT", "unary lookup", squareRoot, RuleKind::Pointwise},
    {"SQUARE", "binary", square, RuleKind::Pointwise},
    {"TANH", "unary lookup", logisticOrTanh<true>, RuleKind::Pointwise},
};

} // namespace

Value *unquantizedInput(OperatorImport &n) {
  if (n.isQuantized())
    refuse(
        "LiteRT does not define it on quantised tensors; put it between DEQUANTIZE and QUANTIZE");
  return n.input();
}

Value *activated(Emitter &e, Value *x, schema::Activation activation) {
  return clamped(e, x, boundsOf(activation));
}

ArrayRef<Rule> activationRules() {
  return kActivationRules;
}

} // namespace dlac::importer::tflite
