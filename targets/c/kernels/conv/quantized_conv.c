/* Convolution of bytes by bytes, summed exactly in 32 bits. The input is dequantised floats, which
   are first turned back into their bytes. Pointers to float only count words here. */
#include "byte_vector.h"
#include "conv_blocks.h"

/* Before its weights, a panel has a row of starting sums and a row of scales. */
enum { PANEL_HEADER_ROWS = 2 };

VEC_INLINE ptrdiff_t byte_panel_words(const struct gemm *g) {
  return (PANEL_HEADER_ROWS + g->taps * g->depth / QUAD_WORDS) * PANEL_COLUMNS;
}

VEC_INLINE void multiply_byte_tile(tile_sums sums, const struct gemm *g, ptrdiff_t row, int rows,
                                   int vectors) {
  const ptrdiff_t panel_words = byte_panel_words(g), depth = g->depth;
  const float *weights = g->panels + PANEL_HEADER_ROWS * PANEL_COLUMNS;
  vec_int totals[TILE_ROWS][TILE_VECTORS];
  FOR_TILE(r, v) totals[r][v] = vec_load_words(strip_vector(g->panels, panel_words, v));
  ptrdiff_t tap = 0;
  do {
    const float *left[TILE_ROWS];
    point_at_tile(left, g, tap, row, rows);
    ptrdiff_t k = 0;
    do {
      VEC_UNROLL
      for (int word = 0; word < QUAD_WORDS; ++word) {
        vec_int right[TILE_VECTORS];
        VEC_UNROLL
        for (int v = 0; v < vectors; ++v)
          right[v] =
              vec_weights_for_word(vec_load_words(strip_vector(weights, panel_words, v)), word);
        FOR_TILE(r, v)
        totals[r][v] = vec_dot(totals[r][v], vec_splat_word(left[r] + k + word), right[v]);
        /* Loading the weights again takes fewer registers than keeping them. */
        __asm__("" : "+r"(weights));
      }
      weights += PANEL_COLUMNS;
    } while ((k += QUAD_WORDS) != depth);
  } while (++tap != g->taps);

  FOR_TILE(r, v) sums[r][v] = __builtin_convertvector(totals[r][v], vec);
}

/* The loop needs every register, which compilers manage only in a function that does nothing else.
 */
#define BYTE_TILE(name, rows, vectors)                                                             \
  VEC_SHARED void name(tile_sums sums, const struct gemm *g, ptrdiff_t row) {                      \
    multiply_byte_tile(sums, g, row, rows, vectors);                                               \
  }
BYTE_TILE(multiply_byte_tile_full, TILE_ROWS, TILE_VECTORS)
BYTE_TILE(multiply_byte_tile_narrow, TILE_ROWS, 1)
BYTE_TILE(multiply_byte_row_full, 1, TILE_VECTORS)
BYTE_TILE(multiply_byte_row_narrow, 1, 1)

static void multiply_byte_strip(const struct gemm *g, const struct epilogue *e) {
  const int is_full = e->form.channels > VEC_LANES;
  vec scales[TILE_VECTORS];
  for (int v = 0; v < (is_full ? TILE_VECTORS : 1); ++v)
    scales[v] =
        (vec)vec_load_words(strip_vector(g->panels + PANEL_COLUMNS, byte_panel_words(g), v));
  for (ptrdiff_t row = 0, rows; row < g->row_count; row += rows) {
    tile_sums sums;
    rows = row + TILE_ROWS <= g->row_count ? TILE_ROWS : 1;
    if (rows == 1)
      (is_full ? multiply_byte_row_full : multiply_byte_row_narrow)(sums, g, row);
    else
      (is_full ? multiply_byte_tile_full : multiply_byte_tile_narrow)(sums, g, row);
    const struct epilogue part = epilogue_at(e, row, 0, e->form.channels);
    finish_rows(&part, (const float *)sums, STRIP_COLUMNS, rows, (const float *)scales);
  }
}

static void multiply_byte_columns(const struct gemm *g, const struct epilogue *e, ptrdiff_t first,
                                  ptrdiff_t end) {
  struct gemm strip = *g;
  for (ptrdiff_t column = first, columns; column < end; column += columns) {
    columns =
        lesser(end - column > STRIP_COLUMNS - VEC_LANES ? STRIP_COLUMNS : VEC_LANES, end - column);
    strip.panels =
        g->panels + column / PANEL_COLUMNS * byte_panel_words(g) + column % PANEL_COLUMNS;
    const struct epilogue part = epilogue_at(e, 0, column, columns);
    multiply_byte_strip(&strip, &part);
  }
}

struct byte_pixels {
  const float *in;
  quad_element *out;
  ptrdiff_t channels, in_pitch;
  float reciprocal;
  int32_t zero_point;
};

/* A job is one pixel. Its channels are padded to whole quads. */
static void byte_pixel_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end) {
  const struct byte_pixels p = *(const struct byte_pixels *)context;
  const ptrdiff_t pitch = blocks_of(p.channels, 4) * 4;
  (void)worker;
  for (ptrdiff_t pixel = first; pixel < end; ++pixel)
    for (ptrdiff_t c = 0; c < p.channels; c += VEC_LANES) {
      const vec x = vec_load_up_to(p.in + pixel * p.in_pitch + c, p.channels - c);
      const vec_int integers = vec_in_quad_order(vec_round(x * p.reciprocal) + p.zero_point);
      const vec_elements elements = __builtin_convertvector(integers, vec_elements);
      /* What spills into this worker's next pixels is overwritten in their turn. */
      if ((end - pixel) * pitch - c >= VEC_LANES)
        memcpy(p.out + pixel * pitch + c, &elements, sizeof elements);
      else
        memcpy(p.out + pixel * pitch + c, &elements, (size_t)(pitch - c) * sizeof(quad_element));
    }
}

/* The form counts quads. Scratch holds the zero point for the padding, and then the image. */
VEC_SHARED void tuned_quantized_conv(const float *in, const float *panels, const float *bias,
                                     const float *residual, float *out,
                                     const struct output_form *output, row_activation *activate,
                                     float alpha, float beta, const struct nhwc_window *window,
                                     const struct conv_form *form, ptrdiff_t channels, float scale,
                                     int zero_point, void *scratch) {
  quad_element *const padding = scratch;
  for (ptrdiff_t i = 0; i < 4 * form->zero_floats; ++i)
    padding[i] = (quad_element)zero_point;
  const struct byte_pixels image = {
      in, padding + 4 * form->zero_floats, channels, window->in_pitch, 1 / scale, zero_point};
  const ptrdiff_t pixels = window->batch * window->in_height * window->in_width;
  share_light_jobs(byte_pixel_jobs, &image, pixels, pixels * channels);

  struct nhwc_window words = *window;
  words.in_pitch = blocks_of(channels, 4) * QUAD_WORDS;
  struct conv_layer layer = {.in = (const float *)scratch + form->zero_floats * QUAD_WORDS,
                             .panels = panels,
                             .scratch = scratch,
                             .window = &words,
                             .form = *form,
                             .epilogue = {out, bias, residual, *output, activate, alpha, beta},
                             .multiply = multiply_byte_columns};
  layer.form.depth *= QUAD_WORDS;
  run_conv(&layer);
}
