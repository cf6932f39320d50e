/* Layer and RMS normalisation of rows. */
#include "parallel.h"

struct normalized_rows {
  const float *in, *scale, *bias;
  float *out;
  ptrdiff_t length;
  float epsilon;
  int subtracts_mean;
};

/* The mean of x - centre, or of its square. Short partial sums keep long rows accurate. */
VEC_INLINE float mean_about(const float *in, ptrdiff_t length, float centre, int squared) {
  double total = 0;
  for (ptrdiff_t start = 0; start < length; start += 1024) {
    vec sums = vec_zero();
    for (ptrdiff_t i = start; i < lesser(length, start + 1024); i += VEC_LANES) {
      vec x = vec_load_up_to(in + i, length - i) - centre;
      if (length - i < VEC_LANES)
        x = vec_select(vec_first_lanes(length - i), x, vec_zero());
      sums += squared ? x * x : x;
    }
    total += vec_sum(sums);
  }
  return (float)(total / (double)length);
}

static void layer_norm_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end) {
  const struct normalized_rows rows = *(const struct normalized_rows *)context;
  const ptrdiff_t length = rows.length;
  (void)worker;
  for (ptrdiff_t row = first; row < end; ++row) {
    const float *const in = rows.in + row * length;
    /* Summing about the first value keeps a large common offset out of the rounding. */
    const float first = rows.subtracts_mean ? in[0] : 0;
    const float above_first = rows.subtracts_mean ? mean_about(in, length, first, 0) : 0;
    /* The mean is these two together. One float would round it by as much as the row's spread. */
    const float mean = first + above_first, rest = first - mean + above_first;
    const float variance = mean_about(in, length, mean, 1) - rest * rest;
    const vec factor = 1.f / vec_sqrt(vec_max(vec_zero(), vec_splat(variance)) + rows.epsilon);
    for (ptrdiff_t i = 0; i < length; i += VEC_LANES) {
      vec y = (vec_load_up_to(in + i, length - i) - mean - rest) * factor;
      if (rows.scale)
        y *= vec_load_up_to(rows.scale + i, length - i);
      if (rows.bias)
        y += vec_load_up_to(rows.bias + i, length - i);
      vec_store_up_to(rows.out + row * length + i, y, length - i);
    }
  }
}

VEC_SHARED void tuned_layer_norm(const float *in, const float *scale, const float *bias, float *out,
                                 ptrdiff_t count, ptrdiff_t length, float epsilon,
                                 int subtracts_mean) {
  const struct normalized_rows rows = {in, scale, bias, out, length, epsilon, subtracts_mean};
  share_light_jobs(layer_norm_jobs, &rows, count, count * length);
}
