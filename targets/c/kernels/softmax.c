/* Softmax along the last axis. */
#include "parallel.h"
#include "transcendental.h"

struct softmax_rows {
  const float *in;
  float *out;
  ptrdiff_t length;
};

/* Lanes beyond the row hold -infinity, which changes neither the largest value nor the sum. */
VEC_INLINE vec load_logits(const float *from, ptrdiff_t left) {
  if (left >= VEC_LANES)
    return vec_load(from);
  return vec_select(vec_first_lanes(left), vec_load_part(from, left), vec_splat(-__builtin_inff()));
}

VEC_INLINE float largest_logit(const float *in, ptrdiff_t length) {
  vec peaks = vec_splat(-__builtin_inff());
  for (ptrdiff_t i = 0; i < length; i += VEC_LANES)
    peaks = vec_max(peaks, load_logits(in + i, length - i));
  float peak = peaks[0];
  for (int lane = 1; lane < VEC_LANES; ++lane)
    peak = peak > peaks[lane] ? peak : peaks[lane];
  return peak;
}

/* A batch is one vector from each of several rows. It repeats the last where too few are left. */
static void softmax_of_rows(const float *in, float *out, ptrdiff_t rows, ptrdiff_t length) {
  ptrdiff_t starts[BATCH_VECTORS];
  vec_batch peaks, sums, x;
  for (int r = 0; r < BATCH_VECTORS; ++r) {
    starts[r] = lesser(r, rows - 1) * length;
    peaks[r] = vec_splat(largest_logit(in + starts[r], length));
    sums[r] = vec_zero();
  }
  for (ptrdiff_t i = 0; i < length; i += VEC_LANES) {
    FOR_BATCH(r) x[r] = load_logits(in + starts[r] + i, length - i) - peaks[r];
    /* The shift cancels in the quotient, and lets that reach the least floats, which a Log sees. */
    batch_shifted_exp(x, 32, 0);
    FOR_BATCH(r) sums[r] += x[r];
    FOR_BATCH(r) vec_store_up_to(out + starts[r] + i, x[r], length - i);
  }
  for (ptrdiff_t r = 0; r < rows; ++r, out += length) {
    const float reciprocal = 1 / vec_sum(sums[r]);
    for (ptrdiff_t i = 0; i < length; i += VEC_LANES)
      vec_store_up_to(out + i, vec_load_up_to(out + i, length - i) * reciprocal, length - i);
  }
}

static void softmax_jobs(const void *context, ptrdiff_t worker, ptrdiff_t first, ptrdiff_t end) {
  const struct softmax_rows *const rows = context;
  (void)worker;
  for (ptrdiff_t row = first; row < end; row += BATCH_VECTORS)
    softmax_of_rows(rows->in + row * rows->length, rows->out + row * rows->length,
                    lesser(BATCH_VECTORS, end - row), rows->length);
}

VEC_SHARED void tuned_softmax(const float *in, float *out, ptrdiff_t count, ptrdiff_t length) {
  const struct softmax_rows rows = {in, out, length};
  share_light_jobs(softmax_jobs, &rows, count, count * length);
}
