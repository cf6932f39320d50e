// Operators that make a tensor from attributes and sizes.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"

namespace dlac::importer {
namespace {

Results constant(NodeImport &n) {
  for (const StringRef name : {"value", "sparse_value"})
    if (n.hasAttr(name))
      return n.tensorAttr(name);
  if (n.hasAttr("value_int"))
    return n.sizeScalar(n.intAttr("value_int"));
  if (n.hasAttr("value_ints"))
    return n.sizeVector(toShape(n.intsAttr("value_ints")));
  if (n.hasAttr("value_float"))
    return n.scalar(ElementType::F32, n.floatAttr("value_float"));
  if (n.hasAttr("value_floats"))
    return n.floatVector(n.floatsAttr("value_floats"));
  refuse("it holds no number; string tensors are not supported");
}

Results constantOfShape(NodeImport &n) {
  const TypedValue fill =
      n.hasAttr("value") ? n.tensorAttr("value") : TypedValue{n.scalar(ElementType::F32, 0)};
  return TypedValue{n.expand(n.reshape(fill.value, {}), lengthsInput(n, 0)), fill.element};
}

Dim rangeLength(NodeImport &n) {
  using enum ElementType;
  const Tensor fixedStep = n.fixedInput(2);
  if (fixedStep && n.numberInput(2) == 0)
    refuse("its step is 0");
  if (fixedStep && isInteger(n.input()->element())) {
    const Dim sign = n.numberInput(2) > 0 ? 1 : -1, stride = n.sizeInput(2) * sign;
    if (n.isKnown(0) && n.isKnown(1))
      return maxDim(ceilDiv((n.sizeInput(1) - n.sizeInput(0)) * sign, stride), 0);
    Value *span = n.minus(entryOf(n, n.scalarInput(1), 0), entryOf(n, n.scalarInput(0), 0));
    span = n.maximum(n.times(span, sign), 0);
    return readLength(n, n.over(n.plus(span, stride - 1), stride), {.axis = 0});
  }
  // As ONNX Runtime and the reference do it, in f64: 1 / 0.01f is then more than 100.
  const auto real = [&](size_t index) { return n.cast(n.scalarInput(index), F64); };
  Value *step = real(2);
  if (!fixedStep)
    step = n.checked(step, n.unary(UnaryFn::Not, n.equal(step, 0)), "its step is 0");
  Value *steps = n.unary(UnaryFn::Ceil, n.over(n.minus(real(1), real(0)), step));
  return readLength(n, n.cast(n.minimum(n.maximum(steps, 0), kMaxElements), I64), {.axis = 0});
}

Results range(NodeImport &n) {
  n.ignoreAttrs({"stash_type"});
  Value *indices = n.cast(n.iota(rangeLength(n)), n.input()->element());
  return n.plus(n.fixedInput(2) ? n.scaled(indices, n.numberInput(2))
                                : n.times(indices, n.scalarInput(2)),
                n.scalarInput(0));
}

Results eyeLike(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 2);
  Value *diagonal = n.equal(n.plus(n.iota(x->dim(0), 0, 2), n.intAttr("k", 0)), n.iota(x->dim(1)));
  return n.typed(diagonal, n.elementAttr("dtype", n.modelElement(0)));
}

Results shape(NodeImport &n) {
  const ArrayRef<Dim> dims = n.input()->shape();
  const auto rank = int64_t(dims.size());
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound(n.intAttr("start", 0)), end = bound(n.intAttr("end", rank));
  return n.sizeVector(dims.slice(start, std::max<int64_t>(end - start, 0)));
}

Results size(NodeImport &n) {
  return n.sizeScalar(n.input()->type().elementCount());
}

constexpr Rule kConstantsRules[] = {
    {"Constant", 1, "", constant}, {"ConstantOfShape", 9, "", constantOfShape},
    {"EyeLike", 9, "", eyeLike},   {"Range", 11, "", range},
    {"Shape", 1, "", shape},       {"Size", 1, "", size},
};

} // namespace

ArrayRef<Rule> constantRules() {
  return kConstantsRules;
}

} // namespace dlac::importer
