// Operators that work element by element.
#include "ir/ops/Elementwise.h"
#include "frontend/onnx/rules/Rules.h"

#include <cfloat>

namespace dlac::importer {
namespace {

template <UnaryFn fn>
Results unary(NodeImport &n) {
  return n.unary(fn, n.input());
}

/// ONNX lets some functions of real numbers take integers, whose results are truncated.
template <UnaryFn fn>
Results realUnary(NodeImport &n) {
  Value *x = n.input();
  const ElementType real = isFloat(x->element()) ? x->element() : ElementType::F64;
  return n.cast(n.unary(fn, n.cast(x, real)), x->element());
}

/// Every 8-bit float is an f32 too.
Value *comparableInput(NodeImport &n) {
  return isStorageOnly(n.input()->element()) ? n.cast(n.input(), ElementType::F32) : n.input();
}

Results isNan(NodeImport &n) {
  return n.unary(UnaryFn::IsNaN, comparableInput(n));
}

Results isInf(NodeImport &n) {
  return n.unary(UnaryFn::IsInf, comparableInput(n), n.flag("detect_negative", true),
                 n.flag("detect_positive", true));
}

Results leakyRelu(NodeImport &n) {
  return n.unary(UnaryFn::LeakyRelu, n.input(), n.floatAttr("alpha", 0.01F));
}

template <UnaryFn fn>
Results unaryWithAlpha(NodeImport &n) {
  return n.unary(fn, n.input(), n.floatAttr("alpha", 1));
}

Results selu(NodeImport &n) {
  return n.unary(UnaryFn::Selu, n.input(), n.floatAttr("alpha", 1.67326319F),
                 n.floatAttr("gamma", 1.05070102F));
}

Results hardSigmoid(NodeImport &n) {
  return n.unary(UnaryFn::HardSigmoid, n.input(), n.floatAttr("alpha", 0.2F),
                 n.floatAttr("beta", 0.5F));
}

Results gelu(NodeImport &n) {
  const bool approximate = n.choiceAttr("approximate", {"none", "tanh"});
  return n.unary(approximate ? UnaryFn::GeluTanh : UnaryFn::Gelu, n.input());
}

Results swish(NodeImport &n) {
  Value *x = n.input();
  const double alpha = n.floatAttr("alpha", 1);
  return alpha == 1 ? n.unary(UnaryFn::Silu, x)
                    : n.times(x, n.unary(UnaryFn::Sigmoid, n.times(x, alpha)));
}

/// The activation of the first input, times the second.
template <Results (*activation)(NodeImport &)>
Results gated(NodeImport &n) {
  return n.times(activation(n)[0].tensor().value, n.input(1));
}

/// Near 0 the rounding of u = exp(x) cancels in (u - 1) / log(u), which is Kahan's method.
Results expm1(NodeImport &n) {
  Value *x = n.input(), *u = n.unary(UnaryFn::Exp, x), *rough = n.minus(u, 1);
  Value *fine = n.choose(n.equal(u, 1), x, n.times(x, n.over(rough, n.unary(UnaryFn::Log, u))));
  return n.choose(n.less(n.unary(UnaryFn::Abs, x), 1), fine, rough);
}

/// By the same method, with u = 1 + x.
Results log1p(NodeImport &n) {
  Value *x = n.input(), *u = n.plus(x, 1), *rough = n.unary(UnaryFn::Log, u);
  Value *fine = n.choose(n.equal(u, 1), x, n.times(x, n.over(rough, n.minus(u, 1))));
  return n.choose(n.less(n.unary(UnaryFn::Abs, x), 1), fine, rough);
}

Results shrink(NodeImport &n) {
  Value *x = isFloat(n.input()->element()) ? n.input() : n.cast(n.input(), ElementType::F64);
  const double bias = n.floatAttr("bias", 0), lambda = n.floatAttr("lambd", 0.5F);
  Value *upper = n.choose(n.less(lambda, x), n.minus(x, bias), 0);
  return n.cast(n.choose(n.less(x, -lambda), n.plus(x, bias), upper), n.input()->element());
}

/// Nothing if only the run gives it.
std::optional<double> clipBound(NodeImport &n, size_t index, StringRef name, double missing) {
  if (!n.has(index))
    return n.hasAttr(name) ? n.floatAttr(name) : missing;
  const Tensor bound = n.fixedInput(index);
  return bound && bound.elementCount() == 1 ? std::optional(bound.numberAt(0)) : std::nullopt;
}

/// A missing bound is the type's largest finite number, so that no infinity gets through.
double defaultClipBound(const NodeImport &n) {
  // Before opset 11 the bounds were attributes, whose defaults are those of a float.
  switch (n.opset() < 11 ? ElementType::F32 : n.modelElement(0)) {
  case ElementType::F64:
    return DBL_MAX;
  case ElementType::F16:
    return 65504;
  case ElementType::BF16:
    return 0x1.FEp127;
  default:
    return FLT_MAX;
  }
}

Results clip(NodeImport &n) {
  Value *x = n.input();
  const bool isReal = isFloat(x->element());
  const double most = defaultClipBound(n);
  const auto low = clipBound(n, 1, "min", -most), high = clipBound(n, 2, "max", most);
  if (low && high && isReal)
    return n.unary(UnaryFn::Clip, x, *low, *high);
  if (isReal || n.has(1) || n.hasAttr("min"))
    x = n.maximum(x, n.has(1) ? Term(n.scalarInput(1)) : Term(*low));
  if (isReal || n.has(2) || n.hasAttr("max"))
    x = n.minimum(x, n.has(2) ? Term(n.scalarInput(2)) : Term(*high));
  return x;
}

/// Before opset 7 the second operand could start at any axis of the first.
Value *secondOperand(NodeImport &n) {
  n.ignoreAttrs({"axis"});
  if (!n.flag("broadcast") || !n.hasAttr("axis"))
    return n.input(1);
  const int64_t rank = n.input()->rank();
  return n.placeAt(n.input(1), n.axisAttr(rank), rank);
}

template <BinaryFn fn>
Results binary(NodeImport &n) {
  return n.apply(fn, n.input(), secondOperand(n));
}

template <BinaryFn fn>
Results swappedBinary(NodeImport &n) {
  return n.apply(fn, secondOperand(n), n.input());
}

Results mod(NodeImport &n) {
  return n.apply(n.flag("fmod") ? BinaryFn::FMod : BinaryFn::Mod, n.input(), n.input(1));
}

Results bitShift(NodeImport &n) {
  const bool right = n.choiceAttr("direction", {"LEFT", "RIGHT"});
  return n.apply(right ? BinaryFn::ShiftRight : BinaryFn::ShiftLeft, n.input(), n.input(1));
}

Results power(NodeImport &n) {
  Value *base = n.input(), *exponent = secondOperand(n);
  const bool needsReals = !isFloat(base->element()) && isFloat(exponent->element());
  const ElementType common = needsReals ? ElementType::F64 : base->element();
  Value *result = n.apply(BinaryFn::Pow, n.cast(base, common), n.cast(exponent, common));
  return n.typed(result, n.modelElement(0));
}

Results prelu(NodeImport &n) {
  Value *x = n.input(), *slope = n.input(1);
  // Before opset 7 a vector held one slope for each channel.
  if (n.opset() < 7 && slope->rank() == 1 && x->rank() > 1)
    slope = n.placeAt(slope, 1, x->rank());
  return n.apply(BinaryFn::PRelu, x, slope);
}

Value *foldInputs(NodeImport &n, BinaryFn fn) {
  Value *result = n.input();
  for (size_t index = 1; index < n.items().size(); ++index)
    result = n.apply(fn, result, n.input(index));
  return result;
}

template <BinaryFn fn>
Results variadic(NodeImport &n) {
  return foldInputs(n, fn);
}

Results mean(NodeImport &n) {
  return n.over(foldInputs(n, BinaryFn::Add), n.items().size());
}

Results where(NodeImport &n) {
  return n.choose(n.input(0), n.input(1), n.input(2));
}

Results castTo(NodeImport &n, ElementType to) {
  const CastOp op{to, n.flag("saturate", true), n.enumAttr<PowerRounding>("round_mode")};
  if (to == n.modelElement(0) || to == n.input()->element())
    return n.typed(n.input(), to);
  return TypedValue{n.add(op, {n.input()}), to};
}

Results cast(NodeImport &n) {
  if (n.opset() >= 6)
    return castTo(n, n.elementAttr("to"));
  using enum ElementType;
  constexpr ElementType kTypes[] = {F32, F64, F16, I64, I32, I16, I8, U64, U32, U16, U8, Bool};
  return castTo(
      n, kTypes[n.choiceAttr("to", {"FLOAT", "DOUBLE", "FLOAT16", "INT64", "INT32", "INT16", "INT8",
                                    "UINT64", "UINT32", "UINT16", "UINT8", "BOOL"})]);
}

Results castLike(NodeImport &n) {
  return castTo(n, n.modelElement(1));
}

Results bitCast(NodeImport &n) {
  const ElementType to = n.elementAttr("to");
  return TypedValue{n.add(BitCastOp{to}, {n.cast(n.input(), n.modelElement(0))}), to};
}

using enum UnaryFn;
using enum BinaryFn;

constexpr Rule kElementwiseRules[] = {
    {"Abs", 1, "unary", unary<Abs>},
    {"Acos", 7, "unary", unary<Acos>},
    {"Acosh", 9, "unary", unary<Acosh>},
    {"Add", 1, "binary", binary<Add>},
    {"And", 1, "binary", binary<And>},
    {"Asin", 7, "unary", unary<Asin>},
    {"Asinh", 9, "unary", unary<Asinh>},
    {"Atan", 7, "unary", unary<Atan>},
    {"Atanh", 9, "unary", unary<Atanh>},
    {"BitCast", 26, "bit_cast", bitCast},
    {"BitShift", 11, "binary", bitShift},
    {"BitwiseAnd", 18, "binary", binary<And>},
    {"BitwiseNot", 18, "unary", unary<Not>},
    {"BitwiseOr", 18, "binary", binary<Or>},
    {"BitwiseXor", 18, "binary", binary<Xor>},
    {"Cast", 1, "cast", cast},
    {"CastLike", 15, "cast", castLike},
    {"Ceil", 1, "unary", unary<Ceil>},
    {"Celu", 12, "unary", unaryWithAlpha<Celu>},
    {"Clip", 1, "unary binary", clip},
    {"Cos", 7, "unary", unary<Cos>},
    {"Cosh", 9, "unary", unary<Cosh>},
    {"Div", 1, "binary", binary<Div>},
    {"Elu", 1, "unary", unaryWithAlpha<Elu>},
    {"Equal", 1, "binary", binary<Equal>},
    {"Erf", 9, "unary", realUnary<Erf>},
    {"Exp", 1, "unary", unary<Exp>},
    {"Expm1", 29, "unary binary select", expm1},
    {"Floor", 1, "unary", unary<Floor>},
    {"GeGLU", 29, "unary binary", gated<gelu>},
    {"Gelu", 20, "unary", gelu},
    {"Greater", 1, "binary", swappedBinary<Less>},
    {"GreaterOrEqual", 12, "binary", swappedBinary<LessOrEqual>},
    {"HardSigmoid", 1, "unary", hardSigmoid},
    {"HardSwish", 14, "unary", unary<HardSwish>},
    {"IsInf", 10, "unary", isInf},
    {"IsNaN", 9, "unary", isNan},
    {"LeakyRelu", 1, "unary", leakyRelu},
    {"Less", 1, "binary", binary<Less>},
    {"LessOrEqual", 12, "binary", binary<LessOrEqual>},
    {"Log", 1, "unary", unary<Log>},
    {"Log1p", 29, "unary binary select", log1p},
    {"Max", 1, "binary", variadic<Max>},
    {"Mean", 1, "binary", mean},
    {"Min", 1, "binary", variadic<Min>},
    {"Mish", 18, "unary", unary<Mish>},
    {"Mod", 10, "binary", mod},
    {"Mul", 1, "binary", binary<Mul>},
    {"Neg", 1, "unary", unary<Neg>},
    {"Not", 1, "unary", unary<Not>},
    {"Or", 1, "binary", binary<Or>},
    {"PRelu", 1, "binary", prelu},
    {"Pow", 1, "binary", power},
    {"Reciprocal", 1, "unary", unary<Reciprocal>},
    {"Relu", 1, "unary", unary<Relu>},
    {"Round", 11, "unary", unary<Round>},
    {"Selu", 1, "unary", selu},
    {"Shrink", 9, "binary select", shrink},
    {"Sigmoid", 1, "unary", unary<Sigmoid>},
    {"Sign", 9, "unary", unary<Sign>},
    {"Sin", 7, "unary", unary<Sin>},
    {"Sinh", 9, "unary", unary<Sinh>},
    {"Softplus", 1, "unary", unary<Softplus>},
    {"Softsign", 1, "unary", unary<Softsign>},
    {"Sqrt", 1, "unary", unary<Sqrt>},
    {"Sub", 1, "binary", binary<Sub>},
    {"Sum", 1, "binary", variadic<Add>},
    {"SwiGLU", 28, "unary binary", gated<swish>},
    {"Swish", 24, "unary binary", swish},
    {"Tan", 7, "unary", unary<Tan>},
    {"Tanh", 1, "unary", unary<Tanh>},
    {"ThresholdedRelu", 1, "unary", unaryWithAlpha<ThresholdedRelu>},
    {"Where", 9, "select", where},
    {"Xor", 1, "binary", binary<Xor>},
};

} // namespace

ArrayRef<Rule> elementwiseRules() {
  return kElementwiseRules;
}

} // namespace dlac::importer
