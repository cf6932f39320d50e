// The inner loops of convolution and matrix multiplication. A panel is up to 64 rows of 16 columns
// of the right-hand matrix, packed densely.

static void add_row_T(T *restrict y, const T_WRAPPING *restrict sums, ptrdiff_t columns) {
  for (ptrdiff_t j = 0; j < columns; ++j)
    y[j] = (T)(y[j] + sums[j]);
}

// A bias comes last, as in ONNX's definitions, so that a sum of integers is exact until then.
static void add_bias_T(T *y, ptrdiff_t count, const T *bias, ptrdiff_t bias_step) {
  for (ptrdiff_t j = 0; j < count; ++j)
    y[j] = (T)((T_WRAPPING)y[j] + (T_WRAPPING)bias[j * bias_step]);
}

// y[rows][columns] += a[rows][depth] * panel[depth][columns]
static void multiply_panel_T(T *y, ptrdiff_t y_stride, ptrdiff_t rows, ptrdiff_t columns,
                             const T *a, ptrdiff_t a_row_stride, ptrdiff_t a_depth_stride,
                             const T *panel, ptrdiff_t depth) {
  ptrdiff_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    T_WRAPPING s0[16] = {0}, s1[16] = {0}, s2[16] = {0}, s3[16] = {0};
    for (ptrdiff_t k = 0; k < depth; ++k) {
      const T *column = a + row * a_row_stride + k * a_depth_stride;
      const T_WRAPPING a0 = column[0], a1 = column[a_row_stride];
      const T_WRAPPING a2 = column[2 * a_row_stride], a3 = column[3 * a_row_stride];
      for (int j = 0; j < 16; ++j) {
        s0[j] += a0 * panel[k * 16 + j];
        s1[j] += a1 * panel[k * 16 + j];
        s2[j] += a2 * panel[k * 16 + j];
        s3[j] += a3 * panel[k * 16 + j];
      }
    }
    add_row_T(y + row * y_stride, s0, columns);
    add_row_T(y + (row + 1) * y_stride, s1, columns);
    add_row_T(y + (row + 2) * y_stride, s2, columns);
    add_row_T(y + (row + 3) * y_stride, s3, columns);
  }
  for (; row < rows; ++row) {
    T_WRAPPING sums[16] = {0};
    for (ptrdiff_t k = 0; k < depth; ++k) {
      const T_WRAPPING factor = a[row * a_row_stride + k * a_depth_stride];
      for (int j = 0; j < 16; ++j)
        sums[j] += factor * panel[k * 16 + j];
    }
    add_row_T(y + row * y_stride, sums, columns);
  }
}

static void pack_panel_T(T *restrict panel, const T *restrict b, ptrdiff_t depth,
                         ptrdiff_t depth_stride, ptrdiff_t columns, ptrdiff_t column_stride) {
  for (ptrdiff_t k = 0; k < depth; ++k)
    for (ptrdiff_t j = 0; j < 16; ++j)
      panel[k * 16 + j] = j < columns ? b[k * depth_stride + j * column_stride] : 0;
}
