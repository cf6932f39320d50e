typedef struct {
  ptrdiff_t size, a_stride, b_stride;
} batch_axis;

// A task is 16 columns of one matrix of the batch.
static void matmul_T(ptrdiff_t task, T *y, const T *a, const T *b, const T *bias, ptrdiff_t rows,
                     ptrdiff_t depth, ptrdiff_t columns, int transpose_a, int transpose_b,
                     int batch_rank, const batch_axis *batch_axes) {
  const ptrdiff_t tiles = (columns + 15) / 16, first = task % tiles * 16;
  const ptrdiff_t count = columns - first < 16 ? columns - first : 16;
  const ptrdiff_t a_row = transpose_a ? 1 : depth, a_depth = transpose_a ? rows : 1;
  const ptrdiff_t b_depth = transpose_b ? 1 : columns, b_column = transpose_b ? depth : 1;
  ptrdiff_t batch = task / tiles;
  y += batch * rows * columns + first;
  for (int i = batch_rank - 1; i >= 0; batch /= batch_axes[i--].size) {
    a += batch % batch_axes[i].size * batch_axes[i].a_stride;
    b += batch % batch_axes[i].size * batch_axes[i].b_stride;
  }
  for (ptrdiff_t row = 0; row < rows; ++row)
    for (ptrdiff_t j = 0; j < count; ++j)
      y[row * columns + j] = 0;
  for (ptrdiff_t k = 0; k < depth; k += 64) {
    T panel[64 * 16];
    const ptrdiff_t part = depth - k < 64 ? depth - k : 64;
    pack_panel_T(panel, b + k * b_depth + first * b_column, part, b_depth, count, b_column);
    multiply_panel_T(y, columns, rows, count, a + k * a_depth, a_row, a_depth, panel, part);
  }
  for (ptrdiff_t row = 0; bias && row < rows; ++row)
    add_bias_T(y + row * columns, count, bias + first, 1);
}
