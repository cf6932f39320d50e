/* activation(x * scale + bias + residual) on its own, with a scale and a bias for each channel.
   With none of them it copies a range of channels. */
#include "epilogue.h"
#include "parallel.h"

struct channel_map_form {
  /* Each run of `scale_pixels` pixels has scales of its own. */
  ptrdiff_t pixels, in_pitch, scale_pixels;
};

struct channel_map_layer {
  const float *in, *scale;
  struct channel_map_form form;
  struct epilogue epilogue;
};

/* A job is one pixel. */
static UNFUSED void channel_map_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first,
                                     ptrdiff_t end) {
  const struct channel_map_layer *const layer = context;
  const struct channel_map_form f = layer->form;
  const ptrdiff_t channels = layer->epilogue.form.channels;
  /* So few that they are still in the cache for an activation's second pass. */
  const ptrdiff_t most_pixels = blocks_of(512, channels) * 4;
  (void)worker;
  for (ptrdiff_t pixel = first, run; pixel < end; pixel += run) {
    run = lesser(lesser(end - pixel, most_pixels), f.scale_pixels - pixel % f.scale_pixels);
    const struct epilogue part = epilogue_at(&layer->epilogue, pixel, 0, channels);
    finish_rows(&part, layer->in + pixel * f.in_pitch, f.in_pitch, run,
                layer->scale ? layer->scale + pixel / f.scale_pixels * channels : NULL);
  }
}

VEC_SHARED void tuned_channel_map(const float *in, const float *scale, const float *bias,
                                  const float *residual, float *out,
                                  const struct output_form *output, row_activation *activate,
                                  float alpha, float beta, const struct channel_map_form *form) {
  const struct channel_map_layer layer = {
      in, scale, *form, {out, bias, residual, *output, activate, alpha, beta}};
  share_light_jobs(channel_map_jobs, &layer, form->pixels, form->pixels * output->channels);
}
