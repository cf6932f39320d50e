/* Convolution and MatMul on oneDNN 2. A layer's primitive and reordered weights are made on its
   first run at each size, and kept until the program ends. Runs on different threads take turns. */
#include "epilogue.h"
#include "window.h"

#include <dnnl.h>
#include <pthread.h>
#include <stdlib.h>

struct onednn_form {
  ptrdiff_t groups, pad_bottom, pad_right;
};

/* What tells one layer from another. It has no padding, so it compares as bytes. */
struct onednn_key {
  const float *weights, *bias;
  struct nhwc_window window;
  struct output_form output;
  struct onednn_form form;
  float alpha, beta;
};

struct onednn_layer {
  struct onednn_key key;
  dnnl_primitive_t primitive;
  dnnl_memory_t in, weights, bias, out, scratch;
  struct onednn_layer *next;
};

static pthread_mutex_t onednn_lock = PTHREAD_MUTEX_INITIALIZER;
static dnnl_engine_t onednn_engine;
static dnnl_stream_t onednn_stream;
static struct onednn_layer *onednn_layers;

/* Like oneDNN's own functions, those below return 0 on success. */

static int onednn_describe_nhwc(dnnl_memory_desc_t *desc, ptrdiff_t batch, ptrdiff_t channels,
                                ptrdiff_t height, ptrdiff_t width) {
  const dnnl_dims_t sizes = {batch, channels, height, width};
  return dnnl_memory_desc_init_by_tag(desc, 4, sizes, dnnl_f32, dnnl_nhwc);
}

/* As they are given, or in whatever order oneDNN likes. */
static int onednn_describe_weights(dnnl_memory_desc_t *desc, const struct onednn_key *key,
                                   int as_given) {
  const ptrdiff_t groups = key->form.groups;
  const int64_t sizes[DNNL_MAX_NDIMS + 1] = {groups, key->output.channels / groups,
                                             key->window.in_pitch / groups,
                                             key->window.kernel_height, key->window.kernel_width};
  const dnnl_format_tag_t given = groups > 1 ? dnnl_goihw : dnnl_oihw;
  return dnnl_memory_desc_init_by_tag(desc, groups > 1 ? 5 : 4, sizes + (groups == 1), dnnl_f32,
                                      as_given ? given : dnnl_format_tag_any);
}

static int onednn_describe_conv(dnnl_convolution_desc_t *desc, const struct onednn_key *key) {
  const struct nhwc_window *const w = &key->window;
  const dnnl_dims_t channels = {key->output.channels}, strides = {w->stride_y, w->stride_x};
  const dnnl_dims_t gaps = {w->dilation_y - 1, w->dilation_x - 1};
  const dnnl_dims_t before = {w->pad_top, w->pad_left};
  const dnnl_dims_t after = {key->form.pad_bottom, key->form.pad_right};
  dnnl_memory_desc_t in, weights, bias, out;
  return onednn_describe_nhwc(&in, w->batch, w->in_pitch, w->in_height, w->in_width) ||
         onednn_describe_nhwc(&out, w->batch, channels[0], w->out_height, w->out_width) ||
         onednn_describe_weights(&weights, key, 0) ||
         dnnl_memory_desc_init_by_tag(&bias, 1, channels, dnnl_f32, dnnl_x) ||
         dnnl_dilated_convolution_forward_desc_init(
             desc, dnnl_forward_inference, dnnl_convolution_direct, &in, &weights,
             key->bias ? &bias : NULL, &out, strides, gaps, before, after);
}

static int onednn_set_epilogue(dnnl_primitive_attr_t attributes, const struct onednn_key *key) {
  const ptrdiff_t clamp = key->output.clamp;
  dnnl_post_ops_t ops = NULL;
  const int failed =
      dnnl_post_ops_create(&ops) ||
      (key->output.residual_pitch && dnnl_post_ops_append_sum(ops, 1)) ||
      (clamp == CLAMP_RELU && dnnl_post_ops_append_eltwise(ops, 1, dnnl_eltwise_relu, 0, 0)) ||
      (clamp == CLAMP_CLIP &&
       dnnl_post_ops_append_eltwise(ops, 1, dnnl_eltwise_clip,
                                    key->alpha < key->beta ? key->alpha : key->beta, key->beta)) ||
      dnnl_primitive_attr_set_post_ops(attributes, ops);
  dnnl_post_ops_destroy(ops);
  return failed;
}

static int onednn_reorder_weights(const struct onednn_layer *layer,
                                  const dnnl_memory_desc_t *wanted) {
  dnnl_memory_desc_t given;
  dnnl_primitive_desc_t desc = NULL;
  dnnl_primitive_t reorder = NULL;
  dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, NULL}, {DNNL_ARG_TO, layer->weights}};
  const int failed =
      onednn_describe_weights(&given, &layer->key, 1) ||
      dnnl_memory_create(&arguments[0].memory, &given, onednn_engine, (void *)layer->key.weights) ||
      dnnl_reorder_primitive_desc_create(&desc, &given, onednn_engine, wanted, onednn_engine,
                                         NULL) ||
      dnnl_primitive_create(&reorder, desc) ||
      dnnl_primitive_execute(reorder, onednn_stream, 2, arguments) ||
      dnnl_stream_wait(onednn_stream);
  dnnl_primitive_destroy(reorder);
  dnnl_primitive_desc_destroy(desc);
  dnnl_memory_destroy(arguments[0].memory);
  return failed;
}

static int onednn_make_memories(struct onednn_layer *layer, const dnnl_convolution_desc_t *conv,
                                const dnnl_memory_desc_t *weights) {
  return dnnl_memory_create(&layer->in, &conv->src_desc, onednn_engine, DNNL_MEMORY_NONE) ||
         dnnl_memory_create(&layer->out, &conv->dst_desc, onednn_engine, DNNL_MEMORY_NONE) ||
         dnnl_memory_create(&layer->bias, &conv->bias_desc, onednn_engine,
                            (void *)layer->key.bias) ||
         dnnl_memory_create(&layer->weights, weights, onednn_engine, DNNL_MEMORY_ALLOCATE) ||
         onednn_reorder_weights(layer, weights);
}

static int onednn_prepare(struct onednn_layer *layer) {
  dnnl_convolution_desc_t conv;
  dnnl_primitive_attr_t attributes = NULL;
  dnnl_primitive_desc_t desc = NULL;
  /* The library's shared scratch memory belongs to the thread that made a primitive. */
  const int failed =
      (!onednn_engine && dnnl_engine_create(&onednn_engine, dnnl_cpu, 0)) ||
      (!onednn_stream &&
       dnnl_stream_create(&onednn_stream, onednn_engine, dnnl_stream_default_flags)) ||
      onednn_describe_conv(&conv, &layer->key) || dnnl_primitive_attr_create(&attributes) ||
      onednn_set_epilogue(attributes, &layer->key) ||
      dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user) ||
      dnnl_primitive_desc_create(&desc, &conv, attributes, onednn_engine, NULL) ||
      dnnl_primitive_create(&layer->primitive, desc) ||
      dnnl_memory_create(&layer->scratch,
                         dnnl_primitive_desc_query_md(desc, dnnl_query_scratchpad_md, 0),
                         onednn_engine, DNNL_MEMORY_ALLOCATE) ||
      onednn_make_memories(layer, &conv,
                           dnnl_primitive_desc_query_md(desc, dnnl_query_weights_md, 0));
  dnnl_primitive_desc_destroy(desc);
  dnnl_primitive_attr_destroy(attributes);
  return failed;
}

/* Null if it cannot be made. */
static const struct onednn_layer *onednn_find_layer(const struct onednn_key *key) {
  struct onednn_layer *layer = onednn_layers;
  while (layer && memcmp(&layer->key, key, sizeof *key) != 0)
    layer = layer->next;
  if (layer || !(layer = calloc(1, sizeof *layer)))
    return layer;
  layer->key = *key;
  if (onednn_prepare(layer)) {
    const dnnl_memory_t memories[] = {layer->in, layer->weights, layer->bias, layer->out,
                                      layer->scratch};
    for (size_t i = 0; i < sizeof memories / sizeof *memories; ++i)
      dnnl_memory_destroy(memories[i]);
    dnnl_primitive_destroy(layer->primitive);
    free(layer);
    return NULL;
  }
  layer->next = onednn_layers;
  return onednn_layers = layer;
}

static int onednn_execute(const struct onednn_layer *layer, const float *in, float *out) {
  const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_SRC, layer->in},
                                       {DNNL_ARG_WEIGHTS, layer->weights},
                                       {DNNL_ARG_DST, layer->out},
                                       {DNNL_ARG_SCRATCHPAD, layer->scratch},
                                       {DNNL_ARG_BIAS, layer->bias}};
  return dnnl_memory_set_data_handle(layer->in, (void *)in) ||
         dnnl_memory_set_data_handle(layer->out, out) ||
         dnnl_primitive_execute(layer->primitive, onednn_stream, layer->key.bias ? 5 : 4,
                                arguments) ||
         dnnl_stream_wait(onednn_stream);
}

VEC_SHARED int tuned_onednn_conv(const float *in, const float *weights, const float *bias,
                                 const float *residual, float *out,
                                 const struct output_form *output, row_activation *activate,
                                 float alpha, float beta, const struct nhwc_window *window,
                                 const struct onednn_form *form) {
  const struct onednn_key key = {weights, bias, *window, *output, *form, alpha, beta};
  const ptrdiff_t pixels = output_pixels(window);
  if (residual && residual != out)
    memcpy(out, residual, (size_t)(pixels * output->channels) * sizeof(float));
  pthread_mutex_lock(&onednn_lock);
  const struct onednn_layer *const layer = onednn_find_layer(&key);
  const int failed = !layer || onednn_execute(layer, in, out);
  pthread_mutex_unlock(&onednn_lock);
  activate_rows(&(struct epilogue){out, NULL, NULL, *output, activate, alpha, beta}, pixels);
  return failed;
}
