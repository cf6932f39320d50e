// The forks' layers that change an image's size.
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Sampling.h"
#include "ir/ops/Sequential.h"

#include <cmath>

namespace dlac::importer::caffe {
namespace {

Dim interpolatedSize(const LayerImport &n, Dim size, int64_t axis) {
  if (n.bottoms().size() > 1)
    return n.image(1)->dim(axis);
  const bool hasSizes = n.has("height") && n.has("width");
  // One factor goes before the sizes, and the sizes before two factors.
  if (hasSizes && n.has("zoom_factor") == n.has("shrink_factor"))
    return n.positive(axis == 2 ? "height" : "width");
  if (!n.has("zoom_factor") && !n.has("shrink_factor"))
    refuse("it needs a zoom_factor, a shrink_factor, a height and a width, or a second bottom");
  return floorDiv(size - 1, n.positive("shrink_factor")) * n.positive("zoom_factor") + 1;
}

/// DeepLab's: bilinear, with the corners aligned.
Tops interpolate(LayerImport &n) {
  Value *x = n.image();
  const int64_t before = -n.integer("pad_beg"), behind = -n.integer("pad_end");
  ResizeOp op{.shape = x->shape(),
              .mode = ResizeMode::Linear,
              .coordinates = ResizeCoordinates::AlignCorners};
  for (const int64_t axis : {2, 3}) {
    const Dim size = x->dim(axis) - before - behind;
    if (before < 0 || behind < 0 || size.least() < 1)
      refuse("its pad_beg and pad_end may only crop, and must leave something of ",
             n.bottom()->type());
    x = n.slice(x, axis, before, size);
    op.shape[axis] = interpolatedSize(n, size, axis);
  }
  return n.add(op, {x});
}

int64_t wholeScale(const LayerImport &n, StringRef ofAxis) {
  constexpr double kMostScale = 1 << 16;
  const double scale = n.number(n.has(ofAxis) ? ofAxis : "scale");
  if (!(scale >= 1 && scale <= kMostScale) || scale != std::floor(scale))
    refuse("its scale is ", scale, ", but must be a whole number in 1..", kMostScale);
  return int64_t(scale);
}

/// SegNet's: each element goes to the place in its plane that a pooling's mask names.
Value *unpool(LayerImport &n, const Shape &shape) {
  Value *x = n.bottom();
  Value *mask = n.cast(n.withShape(n.bottom(1), x->shape(), "its mask"), ElementType::I64);
  const Dim planes = x->dim(0) * x->dim(1), pixels = shape[2] * shape[3];
  Value *starts = n.reshape(n.times(n.iota(planes), pixels), {x->dim(0), x->dim(1), 1, 1});
  // A place behind its plane becomes one outside the tensor, which stops the run.
  Value *places = n.choose(n.less(mask, pixels), n.plus(mask, starts), planes * pixels);
  Value *zeros = n.filled({ElementType::F32, {planes * pixels, 1}}, 0);
  return n.reshape(n.add(ScatterOp{}, {zeros, n.flatten(places), n.unsqueeze(n.flatten(x), 1)}),
                   shape);
}

Tops upsample(LayerImport &n) {
  Shape shape = n.image()->shape();
  const bool hasMask = n.bottoms().size() > 1;
  if (!hasMask && (!n.has("scale") || n.has("upsample_h") || n.has("upsample_w") ||
                   n.flag("pad_out_h") || n.flag("pad_out_w")))
    refuse("without a mask it needs a 'scale', whose default differs between Caffe's forks, and no "
           "other size");
  for (const auto &[axis, side] : {std::pair(2, "_h"), {3, "_w"}})
    shape[axis] =
        n.has("upsample_h") && n.has("upsample_w")
            ? n.positive(text("upsample", side))
            : shape[axis] * wholeScale(n, text("scale", side)) - n.integer(text("pad_out", side));
  if (hasMask)
    return unpool(n, shape);
  return n.add(ResizeOp{.shape = shape,
                        .coordinates = ResizeCoordinates::Asymmetric,
                        .rounding = NearestRounding::Floor},
               {n.bottom()});
}

/// Fast R-CNN's. A region is an image's index and two corners.
Tops poolRegions(LayerImport &n) {
  expectRank(n.bottom(1), "its regions", 2, 4);
  Value *regions = n.mergeAxes(n.bottom(1), 1, n.bottom(1)->rank());
  const SmallVector<Value *> parts = n.split(regions, 1, {1, 4});
  return n.add(RoiPoolOp{RoiMode::PoolMax, n.positive("pooled_h"), n.positive("pooled_w")},
               {n.image(), n.scaled(parts[1], n.number("spatial_scale")),
                n.cast(n.flatten(parts[0]), ElementType::I64)});
}

constexpr LayerRule kResamplingLayers[] = {
    {"Interp", "interp_param", "resize", interpolate, 1, 2},
    {"ROIPooling", "roi_pooling_param", "roi_pool binary slice", poolRegions, 2, 2},
    {"Upsample", "upsample_param", "resize scatter", upsample, 1, 2},
};

} // namespace

ArrayRef<LayerRule> resamplingLayers() {
  return kResamplingLayers;
}

} // namespace dlac::importer::caffe
