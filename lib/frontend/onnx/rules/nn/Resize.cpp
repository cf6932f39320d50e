// Resize, and its forerunner Upsample.
#include "ir/ops/Resize.h"

#include "frontend/onnx/rules/Rules.h"

#include <cmath>

namespace dlac::importer {
namespace {

bool hasElements(NodeImport &n, size_t index) {
  return n.has(index) && n.input(index)->type().elementCount() != 0;
}

std::vector<double> numbersOf(const Tensor &tensor) {
  std::vector<double> numbers;
  for (int64_t i = 0; i < tensor.elementCount(); ++i)
    numbers.push_back(tensor.numberAt(i));
  return numbers;
}

/// floor(size * scale), which runtimes take in f32: 10 * 0.7 gives 7.
Dim scaledSize(Dim size, double scale) {
  if (!(scale > 0 && scale * double(size.most()) <= double(kMaxElements)))
    refuse("the scale ", scale, " is not positive, or is too large");
  if (size.isStatic())
    return int64_t(float(size.value()) * float(scale));
  constexpr int64_t kDenominator = 1 << 10;
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator))
    refuse("the scale ", scale, " gives no exact size for ", size,
           "; fix that with --dim NAME=SIZE");
  return floorDiv(size * int64_t(numerator), kDenominator);
}

void applyScales(ResizeOp &op, ArrayRef<int64_t> axes, ArrayRef<double> scales) {
  expectLength("scales", scales.size(), int64_t(axes.size()));
  op.scales.assign(op.shape.size(), 1);
  for (const auto &[axis, scale] : llvm::zip(axes, scales)) {
    op.scales[axis] = scale;
    op.shape[axis] = scaledSize(op.shape[axis], scale);
  }
}

void applySizes(NodeImport &n, ResizeOp &op, ArrayRef<int64_t> axes, ArrayRef<Dim> sizes) {
  expectLength("sizes", sizes.size(), int64_t(axes.size()));
  enum Policy { Stretch, NotLarger, NotSmaller };
  const auto policy =
      Policy(n.choiceAttr("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (policy == Stretch) {
    for (const auto &[axis, size] : llvm::zip(axes, sizes))
      op.shape[axis] = size;
    return;
  }
  double scale = policy == NotLarger ? INFINITY : 0;
  for (const auto &[axis, size] : llvm::zip(axes, sizes)) {
    const double ratio = double(size.value()) / double(op.shape[axis].value());
    scale = policy == NotLarger ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  op.scales.assign(op.shape.size(), 1);
  for (const int64_t axis : axes) {
    op.scales[axis] = scale;
    op.shape[axis] = std::llround(scale * double(op.shape[axis].value()));
  }
}

/// The region of interest for all axes, from that for some.
Value *fullRoi(NodeImport &n, ArrayRef<int64_t> axes) {
  const int64_t rank = n.input()->rank();
  const auto count = int64_t(axes.size());
  Value *given = n.reshape(n.cast(n.input(1), ElementType::F32), {2 * count});
  Shape sources(rank, 2 * count);
  sources.append(rank, 2 * count + 1);
  for (int64_t i = 0; i < count; ++i) {
    sources[axes[i]] = i;
    sources[rank + axes[i]] = count + i;
  }
  return n.gather(n.concat({given, n.floatVector({0, 1})}, 0), n.sizeVector(sources));
}

/// Integers are interpolated as floats.
Value *addResize(Emitter &e, const ResizeOp &op, Value *x, Value *roi) {
  if (op.mode == ResizeMode::Nearest || isFloat(x->element()))
    return e.add(op, {x, roi});
  Value *result = e.add(op, {e.cast(x, ElementType::F32), roi});
  return e.cast(op.antialias ? e.unary(UnaryFn::Round, result) : result, x->element());
}

/// ONNX Runtime and PyTorch copy an image that keeps its size, whatever the scales are. With
/// antialias they do so for each axis.
void dropIdleScales(NodeImport &n, ResizeOp &op) {
  const Shape &shape = n.input()->shape();
  for (size_t axis = 0; axis < op.scales.size() && !n.scope().session().model.followsOnnxText();
       ++axis)
    if (op.antialias ? op.shape[axis] == shape[axis] : op.shape == shape)
      op.scales[axis] = 1;
}

Results upsample(NodeImport &n) {
  Value *x = n.input();
  const bool isLinear = n.choiceAttr("mode", {"nearest", "linear", "bilinear"}) != 0;
  ResizeOp op{.shape = x->shape(),
              .mode = isLinear ? ResizeMode::Linear : ResizeMode::Nearest,
              .coordinates = ResizeCoordinates::Asymmetric,
              .rounding = NearestRounding::Floor};
  std::vector<double> scales = n.has(1) ? numbersOf(n.contents(1)) : n.floatsAttr("scales");
  if (n.hasAttr("height_scale"))
    scales = {1, 1, n.floatAttr("height_scale"), n.floatAttr("width_scale")};
  applyScales(op, axesBetween(0, x->rank()), scales);
  dropIdleScales(n, op);
  // Opset 10 leaves the rounding open. ONNX Runtime rounds up along the axes that shrink.
  const auto shrinks = [](double scale) { return scale < 1; };
  if (isLinear || llvm::none_of(scales, shrinks))
    return addResize(n, op, x, nullptr);
  ResizeOp shrink = op;
  shrink.rounding = NearestRounding::Ceil;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    (shrinks(scales[axis]) ? op : shrink).scales[axis] = 1;
    shrink.shape[axis] = shrinks(scales[axis]) ? op.shape[axis] : x->dim(axis);
  }
  x = n.add(shrink, {x});
  return x->shape() == op.shape ? x : n.add(op, {x});
}

Results resize(NodeImport &n) {
  if (n.opset() < 11)
    return upsample(n);
  Value *x = n.input();
  ResizeOp op{.shape = x->shape(),
              .mode = n.enumAttr<ResizeMode>("mode"),
              .coordinates = n.enumAttr<ResizeCoordinates>("coordinate_transformation_mode"),
              .rounding = n.enumAttr<NearestRounding>("nearest_mode"),
              .cubicCoefficient = n.floatAttr("cubic_coeff_a", -0.75F),
              .excludeOutside = n.flag("exclude_outside"),
              .antialias = n.flag("antialias"),
              .extrapolationValue = n.floatAttr("extrapolation_value", 0)};
  const Ints axes = normalizeAxes(n.intsAttr("axes", axesBetween(0, x->rank())), x->rank());
  n.ignoreAttrs({"keep_aspect_ratio_policy"});
  if (hasElements(n, 3))
    applySizes(n, op, axes, n.sizesInput(3));
  else
    applyScales(op, axes, numbersOf(n.contents(2)));
  dropIdleScales(n, op);
  const bool crops = op.coordinates == ResizeCoordinates::TfCropAndResize && hasElements(n, 1);
  if (op.coordinates == ResizeCoordinates::AlignCorners && !hasElements(n, 3) &&
      n.scope().session().model.followsOnnxText())
    op.coordinates = ResizeCoordinates::AlignScaledCorners;
  return addResize(n, op, x, crops ? fullRoi(n, axes) : nullptr);
}

constexpr Rule kResizeRules[] = {
    {"Resize", 10, "resize", resize},
    {"Upsample", 1, "resize", upsample, 9},
};

} // namespace

ArrayRef<Rule> resizeRules() {
  return kResizeRules;
}

} // namespace dlac::importer
