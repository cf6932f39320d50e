/* Exponentials on vectors, to a relative error of a few 1e-7. Each is a long chain of dependent
   steps, so these functions take a batch of vectors and do each step for all of them. */
#pragma once

#include "vector.h"

enum { BATCH_VECTORS = 4 };
typedef vec vec_batch[BATCH_VECTORS];
#define FOR_BATCH(i) VEC_UNROLL for (int i = 0; i < BATCH_VECTORS; ++i)

VEC_INLINE vec vec_abs(vec x) {
  return (vec)((vec_int)x & INT32_MAX);
}
VEC_INLINE vec vec_negative_abs(vec x) {
  return (vec)((vec_int)x | INT32_MIN);
}

/* Horner's rule, from the highest coefficient down. */
VEC_INLINE void batch_polynomial(vec_batch sum, const vec_batch x, const float *coefficients,
                                 int count) {
  FOR_BATCH(i) sum[i] = vec_splat(coefficients[0]);
  VEC_UNROLL
  for (int term = 1; term < count; ++term)
    FOR_BATCH(i) sum[i] = vec_fma(sum[i], x[i], vec_splat(coefficients[term]));
}

/* Replaces x <= 0 by exp(x) * 2^shift - minus, where `minus` is 0 or 1. A product below the normal
   floats is 0. */
VEC_INLINE void batch_shifted_exp(vec_batch x, int shift, int minus) {
  /* A least-squares fit of (exp(r) - 1) / r over |r| < ln(2) / 2. */
  static const float fit[] = {0.00832736772f, 0.0418750085f, 0.166670069f, 0.499993771f,
                              0.99999994f};
  /* The sum with this has x / ln 2, rounded and biased as an exponent, in its lowest bits. */
  const float rounder = 0x1.8p23f + (float)(127 + shift);
  vec_batch n, rest;
  FOR_BATCH(i) x[i] = vec_max(vec_splat(-88 - 0.6931472f * (float)shift), x[i]);
  FOR_BATCH(i) n[i] = vec_opaque(vec_fma(x[i], vec_splat(1.44269504f), vec_splat(rounder)));
  /* ln 2 in two parts, of which the first multiplies exactly. */
  FOR_BATCH(i) {
    const vec whole = n[i] - rounder;
    x[i] =
        vec_fma(whole, vec_splat(2.12194440e-4f), vec_fma(whole, vec_splat(-0.693359375f), x[i]));
  }
  batch_polynomial(rest, x, fit, 5);
  FOR_BATCH(i) {
    const vec power = (vec)((vec_unsigned)n[i] << 23);
    x[i] = vec_fma(rest[i] * x[i], power, minus ? power - 1.f : power);
  }
}

VEC_INLINE void batch_exp(vec_batch x, int minus) {
  batch_shifted_exp(x, 0, minus);
}
