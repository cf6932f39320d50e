/* Winograd's transforms give each output of a patch a share of the others' rounding errors, and of
   their infinities and NaNs. Storing a patch also finds whether that matters. */
#pragma once

#include "epilogue.h"

/* The sums of one patch, for some channels. Lanes beyond those hold 0, if the input is finite. */
struct patch_sums {
  float *first;
  ptrdiff_t height, width, channels, row_pitch, pitch;
};

/* Errors are some 5e-7 of a patch's root mean square. That may be this many times an output, and
   only this large where the layer's users feel errors beside 1. */
enum { MOST_PATCH_CONTRAST = 180, MOST_BOUNDED_MAGNITUDE = 32 };

enum patch_state { PATCH_SOUND, PATCH_INACCURATE, PATCH_NOT_FINITE };

/* For each lane, sums over channels of the least square of an output, and of all the squares. An
   output is a sum with its bias. */
struct patch_squares {
  vec least, all;
};

VEC_INLINE void store_patch_vector(const struct patch_sums *sums, const struct epilogue *e,
                                   ptrdiff_t out_width, ptrdiff_t c, ptrdiff_t lanes,
                                   int has_residual, struct patch_squares *squares) {
  const float infinity = __builtin_inff();
  const float low = e->form.clamp == CLAMP_CLIP   ? e->alpha
                    : e->form.clamp == CLAMP_RELU ? 0
                                                  : -infinity;
  const float high = e->form.clamp == CLAMP_CLIP ? e->beta : infinity;
  const vec bias = e->bias ? vec_load(e->bias + c) : vec_zero();
  /* A sum that cancels its bias has errors of that size. */
  vec least = vec_splat(infinity), all = bias * bias * (float)(sums->height * sums->width);
  for (ptrdiff_t y = 0; y < sums->height; ++y)
    for (ptrdiff_t x = 0, pixel = y * out_width; x < sums->width; ++x, ++pixel) {
      float *const sum = sums->first + y * sums->row_pitch + x * sums->pitch + c;
      vec output = vec_load(sum) + bias;
      const vec square = output * output;
      least = vec_min(least, square);
      all += square;
      if (has_residual) {
        const vec residual =
            vec_load_up_to(e->residual + pixel * e->form.residual_pitch + c, lanes);
        vec_store(sum, residual);
        output += residual;
      }
      vec_store_up_to(e->out + pixel * e->form.pitch + c, vec_clip(output, low, high), lanes);
    }
  squares->least += least;
  squares->all += all;
}

/* Applies an epilogue that starts at the patch, but for its row activation. The output may lie over
   the residual, which is therefore left in place of the sums. */
VEC_INLINE enum patch_state store_patch(const struct patch_sums *patch,
                                        const struct epilogue *epilogue, ptrdiff_t out_width,
                                        int is_bounded) {
  const struct patch_sums sums = *patch;
  const struct epilogue e = *epilogue;
  struct patch_squares squares = {vec_zero(), vec_zero()};
  for (ptrdiff_t c = 0; c < sums.channels; c += VEC_LANES) {
    if (sums.channels - c < VEC_LANES)
      store_patch_vector(&sums, &e, out_width, c, sums.channels - c, e.residual != NULL, &squares);
    else if (e.residual)
      store_patch_vector(&sums, &e, out_width, c, VEC_LANES, 1, &squares);
    else
      store_patch_vector(&sums, &e, out_width, c, VEC_LANES, 0, &squares);
  }
  const float mean_square = vec_tree_sum(squares.all) / (float)(sums.height * sums.width);
  if (!(mean_square < __builtin_inff()))
    return PATCH_NOT_FINITE;
  if (is_bounded &&
      mean_square > MOST_BOUNDED_MAGNITUDE * MOST_BOUNDED_MAGNITUDE * (float)sums.channels)
    return PATCH_INACCURATE;
  /* Single channels cross 0, so it is all of them together that must not be too small. */
  return mean_square > MOST_PATCH_CONTRAST * MOST_PATCH_CONTRAST * vec_tree_sum(squares.least)
             ? PATCH_INACCURATE
             : PATCH_SOUND;
}
