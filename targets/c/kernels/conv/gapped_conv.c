/* Direct convolution whose weights have gaps. */
#include "conv_blocks.h"
#include "gaps.h"
#include "gemm.h"

struct finite_check {
  const float *in;
  ptrdiff_t channels, pitch;
  int *found_other;
};

/* A job is one pixel. Times 0, every finite number is 0, and every other is NaN. */
static void check_finite_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first,
                              ptrdiff_t end) {
  const struct finite_check check = *(const struct finite_check *)context;
  vec_int bits = {0};
  (void)worker;
  for (ptrdiff_t pixel = first; pixel < end; ++pixel)
    for (ptrdiff_t c = 0; c < check.channels; c += VEC_LANES)
      bits |= (vec_int)(vec_load_up_to(check.in + pixel * check.pitch + c, check.channels - c) * 0);
  if (vec_tree_sum((vec)bits) != 0)
    __atomic_store_n(check.found_other, 1, __ATOMIC_RELAXED);
}

/* As tuned_conv, with no prologue, for an input of `channels` channels. */
VEC_SHARED void tuned_gapped_conv(const float *in, const float *panels, const float *bias,
                                  const float *residual, float *out,
                                  const struct output_form *output, row_activation *activate,
                                  float alpha, float beta, const struct nhwc_window *window,
                                  const struct conv_form *form, ptrdiff_t channels,
                                  float *scratch) {
  int found_other = 0;
  const struct finite_check check = {in, channels, window->in_pitch, &found_other};
  const ptrdiff_t pixels = window->batch * window->in_height * window->in_width;
  share_light_jobs(check_finite_jobs, &check, pixels, pixels * channels);
  struct conv_layer layer = {.in = in,
                             .panels = panels,
                             .scratch = scratch,
                             .window = window,
                             .form = *form,
                             .epilogue = {out, bias, residual, *output, activate, alpha, beta},
                             .multiply = found_other ? multiply_around_gaps : multiply_columns};
  memset(scratch, 0, (size_t)form->zero_floats * sizeof(float));
  run_conv(&layer);
}
