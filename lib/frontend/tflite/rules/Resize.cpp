#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/integer/IntegerLayers.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ResizeCoordinates;

/// The result's height and width.
Shape resizedSizes(OperatorImport &n) {
  expectRank(n.input(), "its input", 4);
  Shape sizes = n.sizes(1);
  expectLength("its size", sizes.size(), 2);
  for (const Dim size : {sizes[0], sizes[1], n.input()->dim(1), n.input()->dim(2)})
    if (size.most() < 1)
      refuse("it cannot resize from or to the size ", size);
  return sizes;
}

Value *resized(OperatorImport &n, ResizeOp op, const Shape &sizes) {
  Value *x = n.channelsFirst(n.input());
  op.shape = {x->dim(0), x->dim(1), sizes[0], sizes[1]};
  return n.channelsLast(n.add(op, {x}));
}

Results resizeBilinear(OperatorImport &n) {
  const auto &o = n.options<schema::ResizeBilinear>();
  if (o.aligns_corners() && o.half_pixel())
    refuse("align_corners and half_pixel_centers exclude each other");
  const ResizeCoordinates coordinates = o.aligns_corners() ? AlignCorners
                                        : o.half_pixel()   ? HalfPixel
                                                           : Asymmetric;
  const Shape sizes = resizedSizes(n);
  if (isFloat(n.input()->element()))
    return resized(n, {.mode = ResizeMode::Linear, .coordinates = coordinates}, sizes);
  return n.add(
      IntegerResizeOp{sizes[0], sizes[1], coordinates, n.isQuantized() ? n.encoding() : Encoding()},
      {n.input()});
}

/// The index that each position copies. It is computed in f32 as LiteRT does, where ties fall by
/// the last bit.
Value *nearestSources(OperatorImport &n, Dim from, Dim to) {
  using enum ElementType;
  const auto &o = n.options<schema::ResizeNearest>();
  const Dim ends = o.aligns_corners() ? minDim(to - 1, 1) : 0;
  Value *scale = n.over(n.cast(n.sizeScalar(from - ends), F32), to - ends);
  Value *places = n.times(n.plus(n.cast(n.iota(to), F32), o.half_pixel() ? 0.5 : 0.), scale);
  places = o.aligns_corners() ? roundAway(n, places) : n.unary(UnaryFn::Floor, places);
  return n.folded(n.minimum(n.cast(places, I64), from - 1));
}

/// Whether the indices are known to repeat each element equally often.
bool repeatsEvenly(const Value *sources, Dim from) {
  const Tensor *indices = sources->constant();
  if (!indices || !from.isStatic() || indices->elementCount() % from.value() != 0)
    return false;
  for (int64_t i = 0; i < indices->elementCount(); ++i)
    if (indices->integerAt(i) != i / (indices->elementCount() / from.value()))
      return false;
  return true;
}

Results resizeNearest(OperatorImport &n) {
  const Shape sizes = resizedSizes(n);
  Value *x = n.input();
  Value *rows = nearestSources(n, x->dim(1), sizes[0]),
        *columns = nearestSources(n, x->dim(2), sizes[1]);
  if (!repeatsEvenly(rows, x->dim(1)) || !repeatsEvenly(columns, x->dim(2)))
    return n.gather(n.gather(x, rows, 1), columns, 2);
  return isFloat(x->element()) ? resized(n, {}, sizes)
                               : n.add(ResizeOp{{x->dim(0), sizes[0], sizes[1], x->dim(3)}}, {x});
}

constexpr Rule kResizeRules[] = {
    {"RESIZE_BILINEAR", "resize integer_resize transpose", resizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", "resize gather", resizeNearest},
};

} // namespace

ArrayRef<Rule> resizeRules() {
  return kResizeRules;
}

} // namespace dlac::importer::tflite
