// Layers on 8-bit and 16-bit integers. Images are NHWC, and a task is a row of the result.

// With a multiplier for each channel, or one for all if `step` is 0, the sums are requantised as
// they are stored. The roundings are 0 for twice, 1 for once and 2 for as_double.
typedef struct {
  ptrdiff_t input_zero, weight_zero, sum_bytes, result_bytes, rounding, step, zero, least, most;
} integer_sums;

static inline void store_integer(void *y, ptrdiff_t index, ptrdiff_t bytes, int64_t value) {
  if (bytes == 1)
    ((uint8_t *)y)[index] = (uint8_t)value;
  else if (bytes == 2)
    ((int16_t *)y)[index] = (int16_t)value;
  else if (bytes == 4)
    ((int32_t *)y)[index] = (int32_t)value;
  else
    ((int64_t *)y)[index] = value;
}

static inline void store_sum(void *y, ptrdiff_t index, int64_t sum, ptrdiff_t channel,
                             const void *bias, const void *multipliers, const int32_t *exponents,
                             const integer_sums *s) {
  const ptrdiff_t at = channel * s->step;
  if (s->sum_bytes == 4)
    sum = (int32_t)(sum + (bias ? ((const int32_t *)bias)[channel] : 0));
  else if (bias)
    sum = (int64_t)((uint64_t)sum + ((const uint64_t *)bias)[channel]);
  if (multipliers) {
    sum = s->rounding == 0 ? rescale_twice(sum, ((const int32_t *)multipliers)[at], exponents[at])
          : s->rounding == 1
              ? rescale_once(sum, ((const int32_t *)multipliers)[at], exponents[at])
              : rescale_as_double(sum, ((const int64_t *)multipliers)[at], exponents[at]);
    sum = offset_integer(sum, (int32_t)s->zero, (int32_t)s->least, (int32_t)s->most);
  }
  store_integer(y, index, s->result_bytes, sum);
}

// The input position that a tap brings to an output position, or -1.
static inline ptrdiff_t tap_source(const window_axis *axis, ptrdiff_t position, ptrdiff_t tap,
                                   int transposed) {
  ptrdiff_t at = position * axis->stride - axis->pad_begin + tap * axis->dilation;
  if (transposed) {
    at = position + axis->pad_begin - tap * axis->dilation;
    at = at % axis->stride == 0 ? at / axis->stride : -1;
  }
  return at >= 0 && at < axis->size ? at : -1;
}

// Adds to each of `count` sums its weight times x[0], or times its own x if `x_step` is 1. Bytes
// are summed in 32 bits.
static inline void add_products_T(uint32_t *restrict narrow, int64_t *restrict wide,
                                  ptrdiff_t count, const T *restrict x, ptrdiff_t x_step,
                                  const int8_t *restrict weights, const integer_sums *s) {
  const int32_t x_zero = (int32_t)s->input_zero, weight_zero = (int32_t)s->weight_zero;
  for (ptrdiff_t k = 0; k < count; ++k) {
    const int32_t weight = (int16_t)(weights[k] - weight_zero), value = x[k * x_step] - x_zero;
    if (sizeof(T) == 1)
      narrow[k] += (uint32_t)((int16_t)value * weight);
    else
      wide[k] += value * weight;
  }
}

// `channels` and `filters` count those of one group. It takes up to 64 filters at a time: those of
// one group, or of many if each has one filter of one channel.
static void integer_conv_T(ptrdiff_t task, void *y, const T *x, const int8_t *weights,
                           const void *bias, const void *multipliers, const int32_t *exponents,
                           const integer_sums *s, ptrdiff_t groups, ptrdiff_t channels,
                           ptrdiff_t filters, int transposed, const window_axis *axes) {
  const ptrdiff_t all = groups * filters, run = channels == 1 && filters == 1 ? all : filters;
  x += task / axes[0].positions * axes[0].size * axes[1].size * groups * channels;
  for (ptrdiff_t column = 0; column < axes[1].positions; ++column) {
    for (ptrdiff_t first = 0, count = 0; first < all; first += count) {
      uint32_t narrow[64] = {0};
      int64_t wide[64] = {0};
      count = run - first % run < 64 ? run - first % run : 64;
      for (ptrdiff_t i = 0; i < axes[0].kernel; ++i) {
        const ptrdiff_t row = tap_source(axes, task % axes[0].positions, i, transposed);
        for (ptrdiff_t j = 0; row >= 0 && j < axes[1].kernel; ++j) {
          const ptrdiff_t at = tap_source(axes + 1, column, j, transposed);
          if (at < 0)
            continue;
          const T *pixel = x + ((row * axes[1].size + at) * groups + first / filters) * channels;
          const int8_t *tap = weights + (i * axes[1].kernel + j) * channels * all + first;
          if (run != filters)
            add_products_T(narrow, wide, count, pixel, 1, tap, s);
          else
            for (ptrdiff_t c = 0; c < channels; ++c)
              add_products_T(narrow, wide, count, pixel + c, 0, tap + c * all, s);
        }
      }
      for (ptrdiff_t k = 0; k < count; ++k)
        store_sum(y, (task * axes[1].positions + column) * all + first + k,
                  sizeof(T) == 1 ? (int32_t)narrow[k] : wide[k], first + k, bias, multipliers,
                  exponents, s);
    }
  }
}

// Each matrix of weights serves `rows` rows of x.
static void integer_matmul_T(ptrdiff_t task, void *y, const T *x, const int8_t *weights,
                             const void *bias, const void *multipliers, const int32_t *exponents,
                             const integer_sums *s, ptrdiff_t rows, ptrdiff_t depth,
                             ptrdiff_t columns) {
  const int32_t x_zero = (int32_t)s->input_zero, weight_zero = (int32_t)s->weight_zero;
  x += task * depth;
  weights += task / rows * columns * depth;
  for (ptrdiff_t column = 0; column < columns; ++column, weights += depth) {
    uint32_t narrow = 0;
    int64_t wide = 0;
    for (ptrdiff_t k = 0; k < depth; ++k) {
      if (sizeof(T) == 1)
        narrow += (uint32_t)((int16_t)(x[k] - x_zero) * (int16_t)(weights[k] - weight_zero));
      else
        wide += (x[k] - x_zero) * (weights[k] - weight_zero);
    }
    store_sum(y, task * columns + column, sizeof(T) == 1 ? (int32_t)narrow : wide, column, bias,
              multipliers, exponents, s);
  }
}

// Where a window that is not dilated starts within its axis, or with `kernel` as `tap` ends.
static inline ptrdiff_t window_edge(const window_axis *axis, ptrdiff_t position, ptrdiff_t tap) {
  return (ptrdiff_t)bounded(position * axis->stride - axis->pad_begin + tap, 0, axis->size);
}

static void integer_pool_T(ptrdiff_t task, T *y, const T *x, ptrdiff_t channels, int averages,
                           const window_axis *axes) {
  const ptrdiff_t top = window_edge(axes, task % axes[0].positions, 0);
  const ptrdiff_t bottom = window_edge(axes, task % axes[0].positions, axes[0].kernel);
  x += task / axes[0].positions * axes[0].size * axes[1].size * channels;
  y += task * axes[1].positions * channels;
  for (ptrdiff_t column = 0; column < axes[1].positions; ++column) {
    const ptrdiff_t left = window_edge(axes + 1, column, 0);
    const ptrdiff_t right = window_edge(axes + 1, column, axes[1].kernel);
    const ptrdiff_t count = (bottom - top) * (right - left);
    for (ptrdiff_t c = 0; c < channels; ++c) {
      int64_t sum = 0;
      T best = T_LOWEST;
      for (ptrdiff_t row = top; row < bottom; ++row) {
        for (ptrdiff_t at = left; at < right; ++at) {
          const T value = x[(row * axes[1].size + at) * channels + c];
          sum += value;
          best = value > best ? value : best;
        }
      }
      *y++ = averages && count > 0 ? (T)((sum + (sum > 0 ? count : -count) / 2) / count) : best;
    }
  }
}

typedef struct {
  ptrdiff_t size, resized, aligns_corners, half_pixel;
} linear_axis;

// Finds the two neighbours of an output position, and gives the second one's weight in 1024ths.
static int64_t find_neighbours(ptrdiff_t *pair, const linear_axis *axis, ptrdiff_t position) {
  const int64_t ends = axis->aligns_corners && axis->resized > 1, steps = axis->resized - ends;
  const int64_t step = (1024 * (axis->size - ends) + steps / 2) / steps;
  const int64_t source = position * step + (axis->half_pixel ? step / 2 - 512 : 0);
  pair[0] = (ptrdiff_t)bounded(source / 1024, 0, axis->size - 1);
  pair[1] = (ptrdiff_t)bounded((source + 1023) / 1024, 0, axis->size - 1);
  return source - 1024 * pair[0];
}

static void integer_resize_T(ptrdiff_t task, T *y, const T *x, ptrdiff_t channels,
                             const linear_axis *axes) {
  ptrdiff_t rows[2], columns[2];
  const int64_t down = find_neighbours(rows, axes, task % axes[0].resized);
  x += task / axes[0].resized * axes[0].size * axes[1].size * channels;
  y += task * axes[1].resized * channels;
  for (ptrdiff_t column = 0; column < axes[1].resized; ++column) {
    const int64_t across = find_neighbours(columns, axes + 1, column);
    for (ptrdiff_t c = 0; c < channels; ++c) {
      int64_t sum = 0;
      for (int i = 0; i < 4; ++i)
        sum += x[(rows[i % 2] * axes[1].size + columns[i / 2]) * channels + c] *
               (i % 2 ? down : 1024 - down) * (i / 2 ? across : 1024 - across);
      *y++ = (T)rounding_shift(sum, 20);
    }
  }
}

// As find_neighbours(). Here and below, `volatile` keeps a product from being fused with a sum.
static float find_real_neighbours(ptrdiff_t *pair, const linear_axis *axis, ptrdiff_t position) {
  const ptrdiff_t ends = axis->aligns_corners && axis->resized > 1;
  const float centre = axis->half_pixel ? 0.5F : 0;
  const volatile float scaled =
      ((float)position + centre) * ((float)(axis->size - ends) / (float)(axis->resized - ends));
  const float source = scaled - centre;
  pair[0] = (ptrdiff_t)bounded((int64_t)floorf(source), 0, axis->size - 1);
  pair[1] = (ptrdiff_t)bounded((int64_t)ceilf(source), 0, axis->size - 1);
  return source - (float)pair[0];
}

static void resize_unsigned(ptrdiff_t task, uint8_t *y, const uint8_t *x, ptrdiff_t channels,
                            const linear_axis *axes) {
  ptrdiff_t rows[2], columns[2];
  const float down = find_real_neighbours(rows, axes, task % axes[0].resized);
  x += task / axes[0].resized * axes[0].size * axes[1].size * channels;
  y += task * axes[1].resized * channels;
  for (ptrdiff_t column = 0; column < axes[1].resized; ++column) {
    const float across = find_real_neighbours(columns, axes + 1, column);
    for (ptrdiff_t c = 0; c < channels; ++c) {
      float sum = 0;
      for (int i = 0; i < 4; ++i) {
        const volatile float term =
            (float)x[(rows[i % 2] * axes[1].size + columns[i / 2]) * channels + c] *
            (i % 2 ? down : 1 - down) * (i / 2 ? across : 1 - across);
        sum += term;
      }
      *y++ = (uint8_t)(int32_t)(sum + 0.5F);
    }
  }
}

// The sum has 19 bits behind the point.
static void integer_softmax_T(ptrdiff_t task, void *y, const T *x, const int32_t *exponentials,
                              ptrdiff_t size, int bytes, int lowest) {
  T best = T_LOWEST;
  int64_t sum = 0;
  x += task * size;
  for (ptrdiff_t i = 0; i < size; ++i)
    best = x[i] > best ? x[i] : best;
  for (ptrdiff_t i = 0; i < size; ++i)
    sum += rounding_shift(exponentials[best - x[i]], 12);
  const int length = bit_length((uint64_t)sum);
  const int64_t reciprocal = fixed_reciprocal(length > 32 ? sum >> (length - 32) : sum);
  const int shift = (int)bounded(length + 11 - 8 * bytes, 0, 62);
  for (ptrdiff_t i = 0; i < size; ++i) {
    const int64_t share = high_product(reciprocal, exponentials[best - x[i]], 31);
    store_integer(y, task * size + i, bytes,
                  lowest + bounded(rounding_shift(share, shift), 0, two_to_the(8 * bytes) - 1));
  }
}

static void lookup_T(T *y, const T *x, const T *table, ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count; ++i) {
    const int32_t place = x[i] - T_LOWEST;
    const T *entry = table + (sizeof(T) == 1 ? place : place >> 7);
    y[i] = sizeof(T) == 1
               ? entry[0]
               : (T)(entry[0] + (((int16_t)(entry[1] - entry[0]) * (place & 127) + 64) >> 7));
  }
}
