/* Weights that were laid out for a larger kernel or group than the model's have gaps, which hold
   -0. Their true zeros hold +0. A gap is as good as a zero until it meets an infinity or a NaN. */
#pragma once

#include "tile.h"

/* As multiply_columns, but slow, and with no product for a gap. */
VEC_SHARED void multiply_around_gaps(const struct gemm *g, const struct epilogue *e,
                                     ptrdiff_t first, ptrdiff_t end) {
  const ptrdiff_t panel_floats = g->taps * g->depth * PANEL_COLUMNS;
  for (ptrdiff_t row = 0; row < g->row_count; ++row)
    for (ptrdiff_t column = first; column < end; column += VEC_LANES) {
      const float *weights =
          g->panels + column / PANEL_COLUMNS * panel_floats + column % PANEL_COLUMNS;
      vec sum = vec_zero();
      for (ptrdiff_t tap = 0; tap < g->taps; ++tap) {
        const float *const left = g->rows[tap * g->row_count + row] + g->offset;
        for (ptrdiff_t k = 0; k < g->depth; ++k, weights += PANEL_COLUMNS) {
          const vec weight = vec_load(weights);
          sum += vec_select((vec_int)weight == INT32_MIN, vec_zero(), weight * left[k]);
        }
      }
      const struct epilogue part = epilogue_at(e, row, column, lesser(VEC_LANES, end - column));
      finish_rows(&part, (const float *)&sum, 0, 1, NULL);
    }
}
