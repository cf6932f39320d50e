/* Direct convolution, and MatMul with constant weights. */
#include "conv_blocks.h"
#include "gemm.h"

/* The weights are [group][panel][tap][depth][PANEL_COLUMNS]. */
VEC_SHARED void tuned_conv(const float *in, const float *panels, const float *bias,
                           const float *residual, float *out, const struct output_form *output,
                           row_activation *activate, float alpha, float beta,
                           const struct nhwc_window *window, const struct conv_form *form,
                           const float *prologue_scale, const float *prologue_shift,
                           float *scratch) {
  struct conv_layer layer = {.in = in,
                             .panels = panels,
                             .prologue_scale = prologue_scale,
                             .prologue_shift = prologue_shift,
                             .scratch = scratch,
                             .window = window,
                             .form = *form,
                             .epilogue = {out, bias, residual, *output, activate, alpha, beta},
                             .multiply = multiply_columns};
  memset(scratch, 0, (size_t)form->zero_floats * sizeof(float));
  run_conv(&layer);
}
