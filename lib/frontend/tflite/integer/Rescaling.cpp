#include "frontend/tflite/integer/Rescaling.h"

#include <llvm/Support/MathExtras.h>

#include <cmath>

namespace dlac::importer::tflite {

FixedFactor toFixedPoint(double factor, ProductRounding rounding) {
  if (!(std::abs(factor) < 0x1p31))
    refuse("its scales give the factor ", factor, ", which fixed point cannot hold");
  int exponent = 0;
  const int bits = fractionBits(rounding);
  FixedFactor fixed{std::llround(std::ldexp(std::frexp(factor, &exponent), bits))};
  fixed.exponent = exponent;
  if (fixed.multiplier == int64_t(1) << bits)
    fixed = {fixed.multiplier / 2, fixed.exponent + 1};
  return fixed.exponent < -31 && rounding != ProductRounding::AsDouble ? FixedFactor() : fixed;
}

std::pair<float, float> boundsOf(schema::Activation activation) {
  switch (activation) {
  case schema::Activation_NONE:
    return {-INFINITY, INFINITY};
  case schema::Activation_RELU:
    return {0, INFINITY};
  case schema::Activation_RELU_N1_TO_1:
    return {-1, 1};
  case schema::Activation_RELU6:
    return {0, 6};
  default:
    refuse("LiteRT does not apply its fused activation ", int(activation), " ",
           quoted(schema::EnumNameActivation(activation)), "; make that an operator of its own");
  }
}

RequantizeOp toResult(const OperatorImport &n, std::pair<float, float> bounds) {
  RequantizeOp op{.storage = n.resultElement(), .output = n.resultEncoding()};
  const auto stored = [&](float real) {
    const double steps = std::round(real / float(op.output.scale));
    return int64_t(std::clamp<double>(steps + double(op.output.zeroPoint), INT32_MIN, INT32_MAX));
  };
  op.least = stored(bounds.first);
  op.most = stored(bounds.second);
  return op;
}

RequantizeOp toResult(const OperatorImport &n, schema::Activation activation) {
  return toResult(n, boundsOf(activation));
}

Value *rescale(Emitter &e, const RequantizeOp &op, Value *x, ArrayRef<double> factors) {
  std::vector<FixedFactor> fixed;
  for (const double factor : factors)
    fixed.push_back(toFixedPoint(factor, op.rounding));
  return rescaleBy(e, op, x, fixed);
}

Value *rescaleBy(Emitter &e, const RequantizeOp &op, Value *x, ArrayRef<FixedFactor> factors) {
  using enum ElementType;
  const Ints sizes = factors.size() == 1 ? Ints() : Ints{int64_t(factors.size())};
  Tensor multipliers(op.rounding == ProductRounding::AsDouble ? I64 : I32, sizes),
      exponents(I32, sizes);
  for (size_t i = 0; i < factors.size(); ++i) {
    multipliers.setInteger(int64_t(i), factors[i].multiplier);
    exponents.setInteger(int64_t(i), factors[i].exponent);
  }
  return rescaleBy(e, op, x, e.constant(multipliers), e.constant(exponents));
}

Value *rescaleBy(Emitter &e, const RequantizeOp &op, Value *x, Value *multipliers,
                 Value *exponents) {
  return e.add(op, {x, e.raiseRank(multipliers, x->rank()), e.raiseRank(exponents, x->rank())});
}

Value *rescaleSumOfBytes(OperatorImport &n, Value *sums, int64_t count) {
  if (n.input()->element() != ElementType::I8)
    refuse("of the quantised types, TFLite Micro defines it only on int8; put it between "
           "DEQUANTIZE and QUANTIZE");
  // TFLite Micro always takes 19 more bits, and so may overflow from 17 terms on.
  RequantizeOp result = toResult(n);
  result.inputShift = std::min(19, 23 - int(llvm::Log2_64_Ceil(std::max<int64_t>(count, 1))));
  if (result.inputShift < 0)
    refuse("a sum of ", count, " bytes may not fit in 32 bits");
  return rescale(n, result, sums,
                 n.encoding().scale / std::ldexp(result.output.scale, int(result.inputShift)));
}

Value *centred(Emitter &e, Value *x, const Encoding &encoding) {
  return e.add(RequantizeOp{.input = encoding}, {x});
}

Value *saturated(Emitter &e, Value *x, ElementType to) {
  return e.add(RequantizeOp{.storage = to}, {x});
}

Value *roundingShift(Emitter &e, Value *x, int64_t shift, const RequantizeOp &op) {
  // The first rounding gives such a number back from its product with just under 1.
  return rescaleBy(e, op, x, FixedFactor{INT32_MAX, -shift});
}

std::optional<int64_t> exponentOf(double scale) {
  const double exponent = std::log2(scale);
  if (std::abs(exponent - std::round(exponent)) >= 1e-3)
    return std::nullopt;
  return std::llround(exponent);
}

Value *roundAway(Emitter &e, Value *x) {
  // Adding a whole half would carry the number just below a half over it.
  const double half =
      x->element() == ElementType::F32 ? std::nextafter(0.5F, 0.F) : std::nextafter(0.5, 0.);
  return e.times(e.unary(UnaryFn::Floor, e.plus(e.unary(UnaryFn::Abs, x), half)),
                 e.unary(UnaryFn::Sign, x));
}

} // namespace dlac::importer::tflite
