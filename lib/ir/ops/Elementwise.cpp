#include "ir/ops/Elementwise.h"

#include "support/Math.h"

#include <cmath>

namespace dlac {
namespace {

void expectNumber(const Operands &in, size_t index) {
  in.expectArithmetic(index);
  if (in[index].element == ElementType::Bool)
    refuse("it takes numbers, not bool");
}

void expectNoFloat(const Operands &in, size_t index) {
  in.expectArithmetic(index);
  if (isFloat(in[index].element))
    refuse("it takes integers or bool, not ", in[index].element);
}

void checkQuantizationParameters(const Operands &in, Blocks blocks) {
  in.expectCount(3);
  in.expectElement(1, ElementType::F32);
  Shape covered = in[1].shape;
  if (blocks) {
    in.expectAxis(0, blocks.axis);
    in.expectRank(1, in[0].rank());
    const Dim size = in[0].shape[blocks.axis];
    if (blocks.size < 0 || checkedMul(covered[blocks.axis].most(), blocks.size) < size.least())
      refuse("the scale ", in[1], " with blocks of ", blocks.size, " does not cover axis ",
             blocks.axis, " of ", in[0]);
    covered[blocks.axis] = size;
  }
  if (in[1].shape != in[2].shape || broadcastShapes(in[0].shape, covered) != in[0].shape)
    refuse("the scale ", in[1], " and the zero point ", in[2], " do not fit the shape of ", in[0]);
}

} // namespace

Shape broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Shape shape;
  for (size_t axis = 0; axis < std::max(a.size(), b.size()); ++axis) {
    if (a.size() != b.size() || (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1))
      refuse("the shapes [", joined(a, ","), "] and [", joined(b, ","), "] do not broadcast");
    shape.push_back(a[axis] == 1 ? b[axis] : a[axis]);
  }
  return shape;
}

ArrayRef<StringRef> spellings(UnaryFn) {
  static constexpr StringRef words[] = {
      "abs",          "neg",        "sign",     "relu",     "not",        "is_nan",
      "is_inf",       "floor",      "ceil",     "round",    "reciprocal", "sqrt",
      "exp",          "log",        "erf",      "sin",      "cos",        "tan",
      "asin",         "acos",       "atan",     "sinh",     "cosh",       "tanh",
      "asinh",        "acosh",      "atanh",    "clip",     "leaky_relu", "sigmoid",
      "hard_sigmoid", "hard_swish", "silu",     "gelu",     "gelu_tanh",  "elu",
      "selu",         "celu",       "softplus", "softsign", "mish",       "thresholded_relu"};
  static_assert(std::size(words) == size_t(UnaryFn::ThresholdedRelu) + 1);
  return words;
}

void UnaryOp::fields(FieldVisitor &visit) {
  visit("fn", fn);
  visit("alpha", alpha);
  visit("beta", beta);
}

Types UnaryOp::infer(const Operands &in) const {
  in.expectCount(1);
  if (fn < UnaryFn::Not)
    expectNumber(in, 0);
  else if (fn == UnaryFn::Not)
    expectNoFloat(in, 0);
  else
    in.expectFloat(0);
  const bool isTest = fn == UnaryFn::IsNaN || fn == UnaryFn::IsInf;
  return {{isTest ? ElementType::Bool : in[0].element, in[0].shape}};
}

ArrayRef<StringRef> spellings(BinaryFn) {
  static constexpr StringRef words[] = {
      "add",   "sub", "mul", "div", "mod",        "fmod",        "pow",   "max",  "min",
      "prelu", "and", "or",  "xor", "shift_left", "shift_right", "equal", "less", "less_or_equal"};
  static_assert(std::size(words) == size_t(BinaryFn::LessOrEqual) + 1);
  return words;
}

bool isComparison(BinaryFn fn) {
  return fn >= BinaryFn::Equal;
}

bool isCommutative(BinaryFn fn) {
  using enum BinaryFn;
  return fn == Add || fn == Mul || fn == Max || fn == Min || fn == And || fn == Or || fn == Xor ||
         fn == Equal;
}

void BinaryOp::fields(FieldVisitor &visit) {
  visit("fn", fn);
}

Types BinaryOp::infer(const Operands &in) const {
  in.expectCount(2);
  in.expectArithmetic(0);
  in.expectElement(1, in[0].element);
  if (fn < BinaryFn::And || fn == BinaryFn::ShiftLeft || fn == BinaryFn::ShiftRight)
    expectNumber(in, 0);
  if (fn >= BinaryFn::And && !isComparison(fn))
    expectNoFloat(in, 0);
  return {{isComparison(fn) ? ElementType::Bool : in[0].element,
           broadcastShapes(in[0].shape, in[1].shape)}};
}

Types SelectOp::infer(const Operands &in) const {
  in.expectCount(3);
  in.expectElement(0, ElementType::Bool);
  in.expectElement(2, in[1].element);
  return {{in[1].element, broadcastShapes(in[0].shape, broadcastShapes(in[1].shape, in[2].shape))}};
}

ArrayRef<StringRef> spellings(PowerRounding) {
  static constexpr StringRef words[] = {"up", "down", "nearest"};
  return words;
}

void CastOp::fields(FieldVisitor &visit) {
  visit("to", to);
  visit("saturate", saturate);
  visit("rounding", rounding);
}

Types CastOp::infer(const Operands &in) const {
  in.expectCount(1);
  return {{to, in[0].shape}};
}

Types BitCastOp::infer(const Operands &in) const {
  in.expectCount(1);
  // A bool must be 0 or 1, which other bits need not be.
  if (elementBits(to) != elementBits(in[0].element) || elementBits(to) < 8 ||
      to == ElementType::Bool)
    refuse("the bits of ", in[0].element, " cannot be taken as ", to);
  return {{to, in[0].shape}};
}

void QuantizeOp::fields(FieldVisitor &visit) {
  visit("saturate", saturate);
  visit("axis", blocks.axis);
  visit("block_size", blocks.size);
}

Types QuantizeOp::infer(const Operands &in) const {
  checkQuantizationParameters(in, blocks);
  in.expectElement(0, ElementType::F32);
  return {{in[2].element, in[0].shape}};
}

void DequantizeOp::fields(FieldVisitor &visit) {
  visit("axis", blocks.axis);
  visit("block_size", blocks.size);
}

Types DequantizeOp::infer(const Operands &in) const {
  checkQuantizationParameters(in, blocks);
  in.expectElement(2, in[0].element);
  return {{ElementType::F32, in[0].shape}};
}

Blocks blocksOf(const Op &op) {
  if (const auto *quantize = op.as<QuantizeOp>())
    return quantize->blocks;
  return op.as<DequantizeOp>() ? op.as<DequantizeOp>()->blocks : Blocks();
}

void FakeQuantizeOp::fields(FieldVisitor &visit) {
  double scale = params.scale;
  int64_t zeroPoint = params.zeroPoint;
  visit("storage", params.storage);
  visit("scale", scale);
  visit("zero_point", zeroPoint);
  params.scale = float(scale);
  params.zeroPoint = int32_t(std::clamp<int64_t>(zeroPoint, INT32_MIN, INT32_MAX));
}

Types FakeQuantizeOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectElement(0, ElementType::F32);
  if (!isInteger(params.storage) || elementBits(params.storage) > 16)
    refuse("it rounds to integers of up to 16 bits, not to ", params.storage);
  if (!std::isnormal(params.scale) || params.scale < 0)
    refuse("the scale ", params.scale, " is not a positive normal number");
  if (params.least() > 0 || params.most() < 0)
    refuse("the zero point ", params.zeroPoint, " is outside the range of ", params.storage);
  return {in[0]};
}

} // namespace dlac
