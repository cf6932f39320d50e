/* Depthwise convolution for the usual kernel widths and strides. Neighbours in a row share most of
   their inputs, so a run of outputs loads each input once. It takes no residual, no dilation, and
   at least 16 channels. */
#include "epilogue.h"
#include "parallel.h"
#include "window.h"

/* Seven divides the widths of most networks' images. */
enum { RUN_PIXELS = 7, MOST_RUN_TAPS = 7, MOST_RUN_INPUTS = 2 * (RUN_PIXELS - 1) + MOST_RUN_TAPS };

struct depthwise_run {
  /* [row of the kernel][input pixel] */
  const float *inputs[MOST_RUN_TAPS][MOST_RUN_INPUTS];
  /* Those beyond the end of the row repeat its last pixel. */
  float *outputs[RUN_PIXELS];
  const float *weights;
  ptrdiff_t kernel_height;
  struct epilogue epilogue;
};

typedef void depthwise_run_kernel(const struct depthwise_run *run);

VEC_INLINE void convolve_run_vector(const struct depthwise_run *run, const struct epilogue *e,
                                    ptrdiff_t c, int taps, int stride) {
  const ptrdiff_t pitch = blocks_of(e->form.channels, 16) * 16;
  const float *weights = run->weights + c;
  vec sums[RUN_PIXELS], factors[MOST_RUN_TAPS];
  VEC_UNROLL
  for (int o = 0; o < RUN_PIXELS; ++o)
    sums[o] = e->bias ? vec_load(e->bias + c) : vec_zero();
  ptrdiff_t y = 0;
  do {
    VEC_UNROLL
    for (int tap = 0; tap < taps; ++tap, weights += pitch)
      factors[tap] = vec_load_once(weights);
    VEC_UNROLL
    for (int i = 0; i < stride * (RUN_PIXELS - 1) + taps; ++i) {
      const vec x = vec_load_once(run->inputs[y][i] + c);
      VEC_UNROLL
      for (int o = 0; o < RUN_PIXELS; ++o)
        if (i - o * stride >= 0 && i - o * stride < taps)
          sums[o] = vec_fma(x, factors[i - o * stride], sums[o]);
    }
  } while (++y != run->kernel_height);
  /* Backwards, so that the true last pixel of a row overwrites the repeats. */
  VEC_UNROLL
  for (int o = RUN_PIXELS - 1; o >= 0; --o)
    vec_store(run->outputs[o] + c, clamp_vector(sums[o], e));
}

/* A last, partial vector steps back to repeat some channels. */
#define DEPTHWISE_RUN(taps, stride)                                                                \
  VEC_SHARED void depthwise_run_##taps##_by_##stride(const struct depthwise_run *run) {            \
    const struct epilogue e = run->epilogue;                                                       \
    for (ptrdiff_t done = 0; done < e.form.channels; done += VEC_LANES)                            \
      convolve_run_vector(run, &e, lesser(done, e.form.channels - VEC_LANES), taps, stride);       \
  }
DEPTHWISE_RUN(3, 1)
DEPTHWISE_RUN(3, 2)
DEPTHWISE_RUN(5, 1)
DEPTHWISE_RUN(5, 2)
DEPTHWISE_RUN(7, 1)
DEPTHWISE_RUN(7, 2)

struct depthwise_rows_layer {
  const float *in, *weights, *zeros;
  struct nhwc_window window;
  struct epilogue epilogue;
  depthwise_run_kernel *kernel;
};

static void point_at_run(struct depthwise_run *run, const struct depthwise_rows_layer *layer,
                         ptrdiff_t image, ptrdiff_t y, ptrdiff_t x) {
  const struct nhwc_window *const w = &layer->window;
  for (ptrdiff_t ky = 0; ky < w->kernel_height; ++ky)
    point_along_row(run->inputs[ky], w, layer->in, layer->zeros, image,
                    y * w->stride_y + ky - w->pad_top, x * w->stride_x - w->pad_left, 1,
                    w->stride_x * (RUN_PIXELS - 1) + w->kernel_width);
  for (ptrdiff_t o = 0; o < RUN_PIXELS; ++o)
    run->outputs[o] =
        run->epilogue.out + lesser(x + o, w->out_width - 1) * run->epilogue.form.pitch;
}

/* A job is one row of the output. */
static void depthwise_row_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first,
                               ptrdiff_t end) {
  const struct depthwise_rows_layer layer = *(const struct depthwise_rows_layer *)context;
  const struct nhwc_window *const w = &layer.window;
  struct depthwise_run run;
  run.weights = layer.weights;
  run.kernel_height = w->kernel_height;
  (void)worker;
  for (ptrdiff_t row = first; row < end; ++row) {
    const ptrdiff_t image = row / w->out_height, y = row % w->out_height;
    run.epilogue =
        epilogue_at(&layer.epilogue, row * w->out_width, 0, layer.epilogue.form.channels);
    for (ptrdiff_t x = 0; x < w->out_width; x += RUN_PIXELS) {
      point_at_run(&run, &layer, image, y, x);
      layer.kernel(&run);
    }
    activate_rows(&run.epilogue, w->out_width);
  }
}

/* The weights are [tap][channel, padded to 16]. `zeros` is scratch for one pixel. */
VEC_SHARED void tuned_depthwise_rows(const float *in, const float *weights, const float *bias,
                                     const float *residual, float *out,
                                     const struct output_form *output, row_activation *activate,
                                     float alpha, float beta, const struct nhwc_window *window,
                                     float *zeros, depthwise_run_kernel *kernel) {
  const struct depthwise_rows_layer layer = {
      in, weights, zeros, *window, {out, bias, residual, *output, activate, alpha, beta}, kernel};
  memset(zeros, 0, (size_t)output->channels * sizeof(float));
  share_light_jobs(depthwise_row_jobs, &layer, window->batch * window->out_height,
                   output_pixels(window) * output->channels);
}
