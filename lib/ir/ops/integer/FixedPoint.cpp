#include "ir/ops/integer/FixedPoint.h"

#include "ir/ops/Elementwise.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {

static bool holdsActivations(ElementType type) {
  return type == ElementType::I8 || type == ElementType::U8 || type == ElementType::I16;
}

void Encoding::fields(FieldVisitor &visit, StringRef scaleName, StringRef zeroPointName) {
  visit(scaleName, scale);
  visit(zeroPointName, zeroPoint);
}

void Encoding::check(ElementType storage) const {
  if (zeroPoint < lowestInteger(storage) || zeroPoint > highestInteger(storage))
    refuse("the zero point ", zeroPoint, " is outside the range of ", storage);
  if (!(scale > 0) || !std::isfinite(float(scale)))
    refuse("the scale ", scale, " is not a positive number");
}

int64_t lowestInteger(ElementType type) {
  return isSignedInteger(type) ? -highestInteger(type) - 1 : 0;
}

int64_t highestInteger(ElementType type) {
  return (int64_t(1) << (std::min(elementBits(type), 32) - isSignedInteger(type))) - 1;
}

void expectEncoded(const Operands &in, size_t index, const Encoding &encoding) {
  if (!holdsActivations(in[index].element))
    refuse("operand ", index, " is ", in[index], ", but must be i8, u8 or i16");
  encoding.check(in[index].element);
}

ArrayRef<StringRef> spellings(ProductRounding) {
  static constexpr StringRef words[] = {"twice", "once", "as_double"};
  return words;
}

void RequantizeOp::fields(FieldVisitor &visit) {
  input.fields(visit, "input_scale", "input_zero_point");
  visit("input_shift", inputShift);
  resultFields(visit);
}

void RequantizeOp::resultFields(FieldVisitor &visit) {
  visit("rounding", rounding);
  visit("storage", storage);
  output.fields(visit, "output_scale", "output_zero_point");
  visit("least", least);
  visit("most", most);
}

Types RequantizeOp::infer(const Operands &in) const {
  using enum ElementType;
  in.expectCount(in.size() > 1 ? 3 : 1);
  if (!holdsActivations(in[0].element) && in[0].element != I32 && in[0].element != I64)
    refuse("it takes i8, u8, i16, i32 or i64, not ", in[0]);
  if (!holdsActivations(storage) && storage != I32)
    refuse("it gives i8, u8, i16 or i32, not ", storage);
  input.check(in[0].element);
  output.check(storage);
  if (inputShift < 0 || inputShift > 30)
    refuse("the shift ", inputShift, " is outside 0..30");
  if (lowestResult() > highestResult())
    refuse("the bounds ", least, "..", most, " leave no number of type ", storage);
  if (in.size() == 1)
    return {{storage, in[0].shape}};
  in.expectElement(1, rounding == ProductRounding::AsDouble ? I64 : I32);
  in.expectType(2, {I32, in[1].shape});
  return {{storage, broadcastShapes(in[0].shape, in[1].shape)}};
}

void QuantizeAwayOp::fields(FieldVisitor &visit) {
  visit("storage", storage);
  output.fields(visit, "output_scale", "output_zero_point");
}

Types QuantizeAwayOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectElement(0, ElementType::F32);
  if (!holdsActivations(storage))
    refuse("it gives i8, u8 or i16, not ", storage);
  output.check(storage);
  return {{storage, in[0].shape}};
}

ArrayRef<StringRef> spellings(FixedPointFn) {
  static constexpr StringRef words[] = {"exp",
                                        "logistic",
                                        "tanh",
                                        "log",
                                        "reciprocal",
                                        "inverse_sqrt",
                                        "inverse_sqrt_exponent",
                                        "leading_zeros"};
  return words;
}

void FixedPointOp::fields(FieldVisitor &visit) {
  visit("fn", fn);
  visit("integer_bits", integerBits);
}

Types FixedPointOp::infer(const Operands &in) const {
  in.expectCount(1);
  if (fn > FixedPointFn::Tanh || in[0].element != ElementType::I16)
    in.expectElement(0, ElementType::I32);
  if (const int64_t most = fn > FixedPointFn::Tanh ? 0 : 6; integerBits < 0 || integerBits > most)
    refuse("its operand has ", integerBits, " integer bits, outside 0..", most);
  return {in[0]};
}

} // namespace dlac
