// Operators that make a tensor from attributes and sizes.
#include "frontend/onnx/rules/Rules.h"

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
  return TypedValue{n.expand(n.reshape(fill.value, {}), n.sizesInput(0)), fill.element};
}

Dim rangeLength(NodeImport &n) {
  const double step = n.numberInput(2);
  if (step == 0)
    refuse("its step is 0");
  if (isInteger(n.input()->element())) {
    const Dim span = n.sizeInput(1) - n.sizeInput(0), sign = step > 0 ? 1 : -1;
    return maxDim(ceilDiv(span * sign, n.sizeInput(2) * sign), 0);
  }
  // In the model's precision, and through the graph, where the limit may be a symbolic size.
  Value *steps = n.over(n.minus(n.scalarInput(1), n.scalarInput(0)), step);
  Value *length = n.cast(n.unary(UnaryFn::Ceil, steps), ElementType::I64);
  return maxDim(n.scope().resolver().sizes(length)[0], 0);
}

Results range(NodeImport &n) {
  n.ignoreAttrs({"stash_type"});
  Value *indices = n.cast(n.iota(rangeLength(n)), n.input()->element());
  return n.plus(n.scaled(indices, n.numberInput(2)), n.scalarInput(0));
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
