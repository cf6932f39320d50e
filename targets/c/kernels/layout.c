/* Between planes, [batch][channel][height][width], and pixels, [batch][height][width][channel]. */
#include "parallel.h"

struct layout_form {
  ptrdiff_t batch, channels, height, width, pitch;
  /* A pixel holds a square block of the padded planes, as [block y][block x][channel]. */
  ptrdiff_t pixels_y, pixels_x, block, pad_top, pad_left;
};

struct layout_layer {
  const float *in;
  float *out;
  struct layout_form form;
};

/* to[i * to_step + j] = from[j * from_step + i * from_stride], in parts that stay in the cache. */
VEC_SHARED void transpose_floats(float *to, ptrdiff_t to_step, const float *from,
                                 ptrdiff_t from_step, ptrdiff_t from_stride, ptrdiff_t rows,
                                 ptrdiff_t columns) {
  for (ptrdiff_t start = 0; start < rows; start += 64) {
    const ptrdiff_t end = lesser(start + 64, rows);
    for (ptrdiff_t j = 0; j < columns; ++j)
      for (ptrdiff_t i = start; i < end; ++i)
        to[i * to_step + j] = from[j * from_step + i * from_stride];
  }
}

/* Fills in what one row of the planes gives to a row of pixels. */
static void spread_plane_row(const struct layout_form *f, const float *from, float *to) {
  for (ptrdiff_t x = 0; x < lesser(f->block, f->width); ++x) {
    const ptrdiff_t pixel = (x + f->pad_left) / f->block, place = (x + f->pad_left) % f->block;
    const ptrdiff_t count = lesser(blocks_of(f->width - x, f->block), f->pixels_x - pixel);
    if (count > 0)
      transpose_floats(to + pixel * f->pitch + place * f->channels, f->pitch, from + x,
                       f->height * f->width, f->block, count, f->channels);
  }
}

/* In both directions a job is one row of pixels. */
VEC_SHARED void to_pixels_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first,
                               ptrdiff_t end) {
  const struct layout_layer *const layer = context;
  const struct layout_form *const f = &layer->form;
  (void)worker;
  for (ptrdiff_t row = first; row < end; ++row) {
    const float *const image = layer->in + row / f->pixels_y * f->channels * f->height * f->width;
    float *const pixels = layer->out + row * f->pixels_x * f->pitch;
    memset(pixels, 0, (size_t)(f->pixels_x * f->pitch) * sizeof(float));
    for (ptrdiff_t place = 0; place < f->block; ++place) {
      const ptrdiff_t y = row % f->pixels_y * f->block + place - f->pad_top;
      if (y >= 0 && y < f->height)
        spread_plane_row(f, image + y * f->width, pixels + place * f->block * f->channels);
    }
  }
}

/* It takes no blocks and no padding. */
VEC_SHARED void to_planes_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first,
                               ptrdiff_t end) {
  const struct layout_layer *const layer = context;
  const struct layout_form *const f = &layer->form;
  (void)worker;
  for (ptrdiff_t row = first; row < end; ++row) {
    const ptrdiff_t plane_row = row / f->height * f->channels * f->height + row % f->height;
    transpose_floats(layer->out + plane_row * f->width, f->height * f->width,
                     layer->in + row * f->width * f->pitch, f->pitch, 1, f->channels, f->width);
  }
}

VEC_INLINE void change_layout(job_range *direction, const float *in, float *out,
                              const struct layout_form *form) {
  const struct layout_layer layer = {in, out, *form};
  const ptrdiff_t rows = form->batch * form->pixels_y;
  share_light_jobs(direction, &layer, rows, rows * form->pixels_x * form->pitch);
}

VEC_SHARED void tuned_to_pixels(const float *in, float *out, const struct layout_form *form) {
  change_layout(to_pixels_jobs, in, out, form);
}

VEC_SHARED void tuned_to_planes(const float *in, float *out, const struct layout_form *form) {
  change_layout(to_planes_jobs, in, out, form);
}
