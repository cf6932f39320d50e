#include "ir/ops/Resize.h"

#include <cmath>

namespace dlac {

ArrayRef<StringRef> spellings(ResizeMode) {
  static constexpr StringRef words[] = {"nearest", "linear", "cubic"};
  return words;
}

ArrayRef<StringRef> spellings(ResizeCoordinates) {
  static constexpr StringRef words[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", "align_scaled_corners"};
  return words;
}

ArrayRef<StringRef> spellings(NearestRounding) {
  static constexpr StringRef words[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  return words;
}

void ResizeOp::fields(FieldVisitor &visit) {
  visit("shape", shape);
  visit("scales", scales);
  visit("mode", mode);
  visit("coordinates", coordinates);
  visit("rounding", rounding);
  visit("cubic_coefficient", cubicCoefficient);
  visit("exclude_outside", excludeOutside);
  visit("antialias", antialias);
  visit("extrapolation_value", extrapolationValue);
  visit("computed_axes", computedAxes);
}

Types ResizeOp::infer(const Operands &in) const {
  const bool crops = coordinates == ResizeCoordinates::TfCropAndResize;
  in.expectCount(1, !computedAxes.empty() ? 3 : crops ? 2 : 1);
  if (!computedAxes.empty()) {
    in.expectAxes(0, computedAxes);
    in.expectType(2, {ElementType::F32, {int64_t(computedAxes.size())}});
  }
  in.expectRank(0, int64_t(shape.size()));
  if (mode != ResizeMode::Nearest)
    in.expectArithmetic(0);
  if (in.has(1))
    in.expectType(1, {ElementType::F32, {2 * in[0].rank()}});
  if (!scales.empty() && scales.size() != shape.size())
    refuse("there are ", scales.size(), " scales for the shape ", in[0]);
  for (const double scale : scales)
    if (!(scale > 0 && std::isfinite(scale)))
      refuse("the scale ", scale, " is not a positive number");
  if (in[0].elementCount() == 0 && product(shape) != 0)
    refuse("the empty tensor ", in[0], " cannot be resized");
  return {{in[0].element, shape}};
}

} // namespace dlac
