// Resize, and its forerunner Upsample.
#include "ir/ops/Resize.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"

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

/// The size of an axis of the input, from a real number that the run computes.
Dim readResized(NodeImport &n, int64_t axis, Value *size) {
  return readLength(n, n.cast(size, ElementType::I64),
                    {.axis = axis, .allowed = n.input()->dim(axis).most()});
}

/// floor(size * scale), which runtimes take in f32: 10 * 0.7 gives 7.
Dim scaledSize(NodeImport &n, int64_t axis, double scale) {
  const Dim size = n.input()->dim(axis);
  if (!(scale > 0 && scale * double(size.most()) <= double(kMaxElements)))
    refuse("the scale ", scale, " is not positive, or is too large");
  if (size.isStatic())
    return int64_t(float(size.value()) * float(scale));
  constexpr int64_t kDenominator = 1 << 10;
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator))
    return readResized(n, axis, n.times(n.scalar(ElementType::F32, scale), size));
  return floorDiv(size * int64_t(numerator), kDenominator);
}

void applyScales(NodeImport &n, ResizeOp &op, ArrayRef<int64_t> axes, ArrayRef<double> scales) {
  expectLength("scales", scales.size(), int64_t(axes.size()));
  op.scales.assign(op.shape.size(), 1);
  for (const auto &[axis, scale] : llvm::zip(axes, scales)) {
    op.scales[axis] = scale;
    op.shape[axis] = scaledSize(n, axis, scale);
  }
}

/// For scales that only the run knows. Returns the operand that holds them.
Value *applyComputedScales(NodeImport &n, ResizeOp &op, ArrayRef<int64_t> axes, Value *scales,
                           bool roundsSizes = false) {
  expectLength("scales", scales->type().elementCount().value(), int64_t(axes.size()));
  scales = n.cast(n.flatten(scales), ElementType::F32);
  Shape positions;
  for (int64_t axis = 0; axis < n.input()->rank(); ++axis) {
    const int64_t position = llvm::find(axes, axis) - axes.begin();
    if (position == int64_t(axes.size()) || n.estimator().isAlways(scales, position, 1))
      continue;
    Value *size = n.times(n.pick(scales, 0, position), op.shape[axis]);
    op.shape[axis] = readResized(n, axis, roundsSizes ? n.plus(size, 0.5) : size);
    op.computedAxes.push_back(axis);
    positions.push_back(position);
  }
  if (positions.empty())
    return nullptr;
  Value *arePositive = n.reduce(ReduceKind::Min, n.less(0, scales), {0});
  scales =
      n.checked(n.gather(scales, n.sizeVector(positions)), arePositive, "a scale is not positive");
  if (n.scope().session().model.followsOnnxText())
    return scales;
  // As in dropIdleScales().
  Value *isIdle = n.equal(n.sizeVector(op.shape), n.sizeVector(n.input()->shape()));
  return n.choose(op.antialias ? n.gather(isIdle, n.sizeVector(toShape(op.computedAxes)))
                               : n.reduce(ReduceKind::Min, isIdle, {0}),
                  1, scales);
}

/// Returns the operand for scales that only the run knows, or null.
Value *applySizes(NodeImport &n, ResizeOp &op, ArrayRef<int64_t> axes) {
  const auto count = int64_t(axes.size());
  expectLength("sizes", n.input(3)->type().elementCount().value(), count);
  enum Policy { Stretch, NotLarger, NotSmaller };
  const auto policy =
      Policy(n.choiceAttr("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (policy == Stretch) {
    for (int64_t i = 0; i < count; ++i)
      op.shape[axes[i]] =
          n.isKnown(3) ? n.sizesInput(3)[i] : readResized(n, axes[i], entryOf(n, n.input(3), i));
    return nullptr;
  }
  const Shape given(llvm::map_range(axes, [&](int64_t axis) { return op.shape[axis]; }));
  if (!n.fixedInput(3) || !isStatic(given)) {
    Value *ratios = n.over(n.cast(n.flatten(n.input(3)), ElementType::F32),
                           n.cast(n.sizeVector(given), ElementType::F32));
    Value *scale = n.reduce(policy == NotLarger ? ReduceKind::Min : ReduceKind::Max, ratios, {0});
    return applyComputedScales(n, op, axes, n.expand(scale, {count}), true);
  }
  const Shape sizes = n.sizesInput(3);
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
  return nullptr;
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
Value *addResize(Emitter &e, const ResizeOp &op, Value *x, Value *roi, Value *scales = nullptr) {
  if (op.mode == ResizeMode::Nearest || isFloat(x->element()))
    return e.add(op, {x, roi, scales});
  Value *result = e.add(op, {e.cast(x, ElementType::F32), roi, scales});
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

/// As upsample(), for scales that only the run knows.
Value *upsampleByComputedScales(NodeImport &n, ResizeOp op) {
  Value *x = n.input(), *scales = applyComputedScales(n, op, axesBetween(0, x->rank()), n.input(1));
  if (!scales || op.mode != ResizeMode::Nearest || n.node().opType != "Resize")
    return addResize(n, op, x, nullptr, scales);
  ResizeOp shrink = op;
  shrink.rounding = NearestRounding::Ceil;
  for (auto [size, given] : llvm::zip(shrink.shape, x->shape()))
    size = minDim(size, given);
  return n.add(op,
               {n.add(shrink, {x, nullptr, n.minimum(scales, 1)}), nullptr, n.maximum(scales, 1)});
}

Results upsample(NodeImport &n) {
  Value *x = n.input();
  const bool isLinear = n.choiceAttr("mode", {"nearest", "linear", "bilinear"}) != 0;
  ResizeOp op{.shape = x->shape(),
              .mode = isLinear ? ResizeMode::Linear : ResizeMode::Nearest,
              .coordinates = ResizeCoordinates::Asymmetric,
              .rounding = NearestRounding::Floor};
  if (n.has(1) && !n.fixedInput(1))
    return upsampleByComputedScales(n, op);
  std::vector<double> scales = n.has(1) ? numbersOf(n.contents(1)) : n.floatsAttr("scales");
  if (n.hasAttr("height_scale"))
    scales = {1, 1, n.floatAttr("height_scale"), n.floatAttr("width_scale")};
  applyScales(n, op, axesBetween(0, x->rank()), scales);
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
  Value *scales = nullptr;
  if (hasElements(n, 3))
    scales = applySizes(n, op, axes);
  else if (!n.fixedInput(2))
    scales = applyComputedScales(n, op, axes, n.input(2));
  else
    applyScales(n, op, axes, numbersOf(n.contents(2)));
  dropIdleScales(n, op);
  const bool crops = op.coordinates == ResizeCoordinates::TfCropAndResize && hasElements(n, 1);
  if (op.coordinates == ResizeCoordinates::AlignCorners && !hasElements(n, 3) &&
      n.scope().session().model.followsOnnxText())
    op.coordinates = ResizeCoordinates::AlignScaledCorners;
  return addResize(n, op, x, crops ? fullRoi(n, axes) : nullptr, scales);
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
