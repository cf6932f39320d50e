// The experimental operators of ONNX 1.3, which later releases dropped.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"

namespace dlac::importer {
namespace {

constexpr int64_t kLastOpset = 9;

Results affine(NodeImport &n) {
  return n.plus(n.times(n.input(), n.floatAttr("alpha", 1)), n.floatAttr("beta", 0));
}

Results scale(NodeImport &n) {
  return n.times(n.input(), n.floatAttr("scale", 1));
}

/// alpha * fn(beta * x)
template <UnaryFn fn>
Results scaledUnary(NodeImport &n) {
  return n.times(n.unary(fn, n.times(n.input(), n.floatAttr("beta", 1))), n.floatAttr("alpha", 1));
}

Results imageScaler(NodeImport &n) {
  Value *scaled = n.times(n.input(), n.floatAttr("scale", 1));
  if (!n.hasAttr("bias"))
    return scaled;
  Value *bias = n.cast(n.floatVector(n.floatsAttr("bias")), scaled->element());
  return n.plus(scaled, n.placeAt(bias, 1, scaled->rank()));
}

/// The border is left, top, right and bottom. A "scale" is the height and width to keep.
Results crop(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 4);
  const Ints border = n.intsAttr("border");
  expectLength("border", border.size(), 4);
  Shape size{x->dim(2) - border[1] - border[3], x->dim(3) - border[0] - border[2]};
  if (n.hasAttr("scale"))
    size = toShape(n.intsAttr("scale"));
  expectLength("scale", size.size(), 2);
  return n.slice(n.slice(x, 2, border[1], size[0]), 3, border[0], size[1]);
}

Shape fillShape(NodeImport &n) {
  n.ignoreAttrs({"shape", "input_as_shape", "extra_shape"});
  if (!n.has(0))
    return toShape(n.intsAttr("shape", Ints()));
  Shape shape = n.flag("input_as_shape") ? lengthsInput(n, 0) : n.input()->shape();
  shape.append(toShape(n.intsAttr("extra_shape", Ints())));
  return shape;
}

Results constantFill(NodeImport &n) {
  const ElementType element = n.elementAttr("dtype", ElementType::F32);
  return n.typed(n.filled({computedAs(element), fillShape(n)}, n.floatAttr("value", 0)), element);
}

Results givenTensorFill(NodeImport &n) {
  return n.reshape(n.floatVector(n.floatsAttr("values")), fillShape(n));
}

/// Caffe2's: (hidden: [1, batch, size], gates: reset, update and candidate, lengths, step).
Results gruUnit(NodeImport &n) {
  Value *hidden = n.input();
  expectRank(hidden, "the hidden state", 3);
  const SmallVector<Value *> gates = n.split(n.input(1), 2, Shape(3, hidden->dim(2)));
  Value *update = n.unary(UnaryFn::Sigmoid, gates[1]);
  Value *next = n.plus(n.times(hidden, update),
                       n.times(n.unary(UnaryFn::Tanh, gates[2]), n.minus(1, update)));
  Value *isLive = n.less(n.scalarInput(3), n.placeAt(n.input(2), 1, 3));
  return n.choose(isLive, next, n.flag("drop_states") ? Term(0) : Term(hidden));
}

constexpr Rule kExperimentalRules[] = {
    {"Affine", 1, "binary", affine, kLastOpset},
    {"ConstantFill", 1, "", constantFill, kLastOpset},
    {"Crop", 1, "slice", crop, kLastOpset},
    {"GRUUnit", 1, "unary binary select slice", gruUnit, kLastOpset},
    {"GivenTensorFill", 1, "", givenTensorFill, kLastOpset},
    {"ImageScaler", 1, "binary", imageScaler, kLastOpset},
    {"ParametricSoftplus", 1, "unary binary", scaledUnary<UnaryFn::Softplus>, kLastOpset},
    {"Scale", 1, "binary", scale, kLastOpset},
    {"ScaledTanh", 1, "unary binary", scaledUnary<UnaryFn::Tanh>, kLastOpset},
};

} // namespace

ArrayRef<Rule> experimentalRules() {
  return kExperimentalRules;
}

} // namespace dlac::importer
