// Resizing along one axis of [outer, size, inner]. A task is 16 values of the outer index.
// Coordinates are floats, as in ONNX Runtime, so that ties between neighbours fall the same way.

// `coordinates` numbers the transformations as resize_source() does.
typedef struct {
  ptrdiff_t outer, size, resized, inner, coordinates, axis, rank;
} resize_axis;

// A scale of 0 stands for the ratio of the sizes. One that would leave nothing of the axis is
// raised, since a filter reaches as far as its inverse.
static float resize_scale(const resize_axis *axis, float scale) {
  const float size = axis->size > 0 ? (float)axis->size : 1;
  return fmaxf(scale > 0 ? scale : (float)axis->resized / size, 0.25F / size);
}

// Where in the input an output index lies.
static float resize_source(ptrdiff_t index, const resize_axis *axis, float scale,
                           const float *roi) {
  const float at = (float)index, size = (float)axis->size, resized = (float)axis->resized;
  const float centred = (at + 0.5F) / scale;
  switch (axis->coordinates) {
  case 0: // half_pixel
    return centred - 0.5F;
  case 1: // half_pixel_symmetric
    return (float)(size / 2 * (1 - resized / (scale * size)) + (at + 0.5) / scale - 0.5);
  case 2: // pytorch_half_pixel
    return resized > 1 ? centred - 0.5F : 0;
  case 3: // align_corners
    return resized > 1 ? at * (size - 1) / (resized - 1) : 0;
  case 4: // asymmetric
    return at / scale;
  case 5: // tf_half_pixel_for_nn
    return centred;
  case 7: // align_scaled_corners
    return scale * size > 1 ? at * (size - 1) / (scale * size - 1) : 0;
  default: { // tf_crop_and_resize
    const float start = roi ? roi[axis->axis] : 0, end = roi ? roi[axis->rank + axis->axis] : 1;
    if (resized > 1)
      return start * (size - 1) + at * (end - start) * (size - 1) / (resized - 1);
    return 0.5F * (start + end) * (size - 1);
  }
  }
}

static int resize_extrapolates(float source, const resize_axis *axis) {
  return axis->size == 0 ||
         (axis->coordinates == 6 && !(source >= 0 && source <= (float)(axis->size - 1)));
}

// Keeps a source, even NaN, near enough to be an index. Only a scale that contradicts the sizes
// gives one so far out.
static float bound_source(float source, const resize_axis *axis) {
  return fminf(fmaxf(source, -(float)axis->size), 2 * (float)axis->size);
}

static ptrdiff_t clamp_index(ptrdiff_t index, ptrdiff_t size) {
  return index < 0 ? 0 : index < size ? index : size - 1;
}

// The roundings are 0 for round_prefer_floor, 1 for round_prefer_ceil, 2 for floor, 3 for ceil.
static float round_source(float source, int rounding) {
  const float below = floorf(source), fraction = source - below;
  if (rounding < 2)
    return fraction > 0.5F || (fraction == 0.5F && rounding == 1) ? below + 1 : below;
  return rounding == 2 ? below : ceilf(source);
}

static void resize_nearest_T(ptrdiff_t task, T *y, const T *x, const float *roi,
                             const resize_axis *axis, float scale, const float *computed_scale,
                             T extrapolation, int rounding) {
  scale = resize_scale(axis, computed_scale ? *computed_scale : scale);
  const ptrdiff_t inner = axis->inner, end = clamp_index(task * 16 + 16, axis->outer + 1);
  for (ptrdiff_t index = 0; index < axis->resized; ++index) {
    const float source = resize_source(index, axis, scale, roi);
    const int outside = resize_extrapolates(source, axis);
    const ptrdiff_t at =
        clamp_index((ptrdiff_t)round_source(bound_source(source, axis), rounding), axis->size);
    for (ptrdiff_t o = task * 16; o < end; ++o)
      for (ptrdiff_t i = 0; i < inner; ++i)
        y[(o * axis->resized + index) * inner + i] =
            outside ? extrapolation : x[(o * axis->size + at) * inner + i];
  }
}

// The filter, whose radius is 1 for linear and 2 for cubic interpolation.
static float resize_weight(float distance, int radius, float a) {
  const float d = fabsf(distance);
  if (radius == 1)
    return d < 1 ? 1 - d : 0;
  if (d <= 1)
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

static void resize_filter_T(ptrdiff_t task, T *y, const T *x, const float *roi,
                            const resize_axis *axis, float scale, const float *computed_scale,
                            T extrapolation, int radius, float cubic_coefficient,
                            int exclude_outside, int antialias) {
  const ptrdiff_t inner = axis->inner, end = clamp_index(task * 16 + 16, axis->outer + 1);
  scale = resize_scale(axis, computed_scale ? *computed_scale : scale);
  const float squeeze = antialias && scale < 1 ? scale : 1;
  const ptrdiff_t reach = (ptrdiff_t)ceilf((float)radius / squeeze);
  for (ptrdiff_t index = 0; index < axis->resized; ++index) {
    const float source = resize_source(index, axis, scale, roi);
    const int outside = resize_extrapolates(source, axis);
    for (ptrdiff_t o = task * 16; o < end; ++o)
      for (ptrdiff_t i = 0; i < inner; ++i)
        y[(o * axis->resized + index) * inner + i] = outside ? extrapolation : 0;
    if (outside)
      continue;
    ptrdiff_t first = (ptrdiff_t)floorf(bound_source(source, axis)) - reach + 1;
    ptrdiff_t last = first + 2 * reach - 1;
    if (exclude_outside) {
      first = clamp_index(first, axis->size);
      last = clamp_index(last, axis->size);
    }
    float total = 0;
    for (ptrdiff_t tap = first; tap <= last; ++tap)
      total += resize_weight(((float)tap - source) * squeeze, radius, cubic_coefficient);
    for (ptrdiff_t tap = first; tap <= last; ++tap) {
      const T weight = resize_weight(((float)tap - source) * squeeze, radius, cubic_coefficient);
      const T share = weight / total;
      const ptrdiff_t at = clamp_index(tap, axis->size);
      for (ptrdiff_t o = task * 16; o < end && weight != 0; ++o)
        for (ptrdiff_t i = 0; i < inner; ++i)
          y[(o * axis->resized + index) * inner + i] +=
              share * x[(o * axis->size + at) * inner + i];
    }
  }
}
