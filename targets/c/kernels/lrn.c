/* Local response normalisation across channels, with the usual exponent of 0.75. */
#include "parallel.h"

enum { MOST_LRN_FLOATS = 2048 };

struct nhwc_lrn_form {
  ptrdiff_t pixels, channels, size;
};

struct nhwc_lrn_layer {
  const float *in;
  float *out;
  struct nhwc_lrn_form form;
  float factor, bias;
};

/* A job is one pixel. */
static void nhwc_lrn_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end) {
  const struct nhwc_lrn_layer layer = *(const struct nhwc_lrn_layer *)context;
  const ptrdiff_t channels = layer.form.channels, size = layer.form.size;
  /* The zeros on both sides stand for the channels beyond the ends. */
  float squares[MOST_LRN_FLOATS + VEC_LANES] = {0};
  (void)worker;
  for (ptrdiff_t pixel = first; pixel < end; ++pixel) {
    const float *const in = layer.in + pixel * channels;
    for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
      const vec x = vec_load_up_to(in + c, channels - c);
      vec_store(squares + (size - 1) / 2 + c, x * x);
    }
    for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
      vec sum = vec_zero();
      for (ptrdiff_t i = 0; i < size; ++i)
        sum += vec_load(squares + c + i);
      const vec root = vec_sqrt(sum * layer.factor + layer.bias);
      const vec y = vec_load_up_to(in + c, channels - c) / (root * vec_sqrt(root));
      vec_store_up_to(layer.out + pixel * channels + c, y, channels - c);
    }
  }
}

VEC_SHARED void tuned_lrn(const float *in, float *out, const struct nhwc_lrn_form *form,
                          float alpha, float bias) {
  const struct nhwc_lrn_layer layer = {in, out, *form, alpha / (float)form->size, bias};
  share_light_jobs(nhwc_lrn_jobs, &layer, form->pixels, form->pixels * form->channels);
}
