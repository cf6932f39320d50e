/* Winograd's transforms along one axis, for 4 to 10 points: 0, then pairs +-p, then infinity. */
#pragma once

#include "vector.h"

enum { MOST_PAIRS = 4, MOST_POINTS = 2 * MOST_PAIRS + 2 };

#define FOR_PAIRS(pair) VEC_UNROLL for (int pair = 0; pair < points / 2 - 1; ++pair)

/* Among short binary fractions, these magnify rounding errors least. */
VEC_INLINE float pair_point(int points, int pair) {
  static const float table[][MOST_PAIRS] = {
      {1}, {0.625f, 1.5f}, {1, 2, 0.5f}, {1.25f, 0.75f, 2.5f, 0.375f}};
  return table[points / 2 - 2][pair];
}

/* Where a transform's results go: result i of line l starts at to + i * step + l * line_step. */
struct line_results {
  float *to;
  ptrdiff_t step, line_step;
};

/* For a constant scale. Some CPUs have adders beside their multipliers. */
VEC_INLINE vec vec_add_scaled(vec x, float scale, vec y) {
  return scale == 1 ? x + y : scale == -1 ? x - y : vec_fma(y, vec_splat(scale), x);
}

/* Weighs d[0], d[2] and so on by the coefficients of the polynomial in x^2 that is 0 at each pair
   of points but one. The coefficients fold to constants. */
VEC_INLINE vec weigh_for_pair(const vec *d, int points, int pair) {
  float coefficients[MOST_PAIRS + 1] = {1};
  FOR_PAIRS(other) {
    const float root = other == pair ? 0 : pair_point(points, other) * pair_point(points, other);
    VEC_UNROLL
    for (int i = MOST_PAIRS; i > 0; --i)
      coefficients[i] -= root * coefficients[i - 1];
  }
  vec sum = d[points - 4];
  VEC_UNROLL
  for (int i = 1; i < points / 2 - 1; ++i)
    sum = vec_add_scaled(sum, coefficients[i], d[points - 4 - 2 * i]);
  return sum;
}

/* Each result weighs the inputs by the coefficients of the polynomial that is 0 at every other
   finite point. The results at +p and -p share their even and odd halves. */
VEC_INLINE void expand_vector(const vec *d, int points, float *to, ptrdiff_t step) {
  FOR_PAIRS(pair) {
    const float p = pair_point(points, pair);
    const vec even = weigh_for_pair(d + 2, points, pair), odd = weigh_for_pair(d + 1, points, pair);
    vec_store(to + (2 * pair + 1) * step, vec_add_scaled(even, p, odd));
    vec_store(to + (2 * pair + 2) * step, vec_add_scaled(even, -p, odd));
    if (pair == 0) {
      vec_store(to, vec_add_scaled(even, -p * p, weigh_for_pair(d, points, 0)));
      vec_store(to + (points - 1) * step,
                vec_add_scaled(weigh_for_pair(d + 3, points, 0), -p * p, odd));
    }
  }
}

VEC_INLINE void expand_lines_of(int points, const float *const *inputs, ptrdiff_t offset,
                                ptrdiff_t lines, ptrdiff_t channels, struct line_results results) {
  for (ptrdiff_t line = 0; line < lines; ++line, inputs += points) {
    const float *from[MOST_POINTS];
    VEC_UNROLL
    for (int i = 0; i < points; ++i)
      from[i] = inputs[i] + offset;
    float *const to = results.to + line * results.line_step;
    for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
      vec d[MOST_POINTS];
      VEC_UNROLL
      for (int i = 0; i < points; ++i)
        d[i] = vec_load_once(from[i] + c);
      expand_vector(d, points, to + c, results.step);
    }
  }
}

/* Input i of line l starts at inputs[l * points + i] + offset. `channels` fills whole vectors. */
VEC_SHARED void expand_lines(ptrdiff_t points, const float *const *inputs, ptrdiff_t offset,
                             ptrdiff_t lines, ptrdiff_t channels,
                             const struct line_results *results) {
  if (points == 4)
    expand_lines_of(4, inputs, offset, lines, channels, *results);
  else if (points == 6)
    expand_lines_of(6, inputs, offset, lines, channels, *results);
  else if (points == 8)
    expand_lines_of(8, inputs, offset, lines, channels, *results);
  else
    expand_lines_of(10, inputs, offset, lines, channels, *results);
}

/* Output i is the sum over the finite points of point^i * product. The last adds infinity's. */
VEC_INLINE void contract_vector(const vec *m, int points, ptrdiff_t outputs, float *to,
                                ptrdiff_t step) {
  vec halves[2][MOST_PAIRS];
  float powers[MOST_PAIRS];
  FOR_PAIRS(pair) {
    halves[0][pair] = m[2 * pair + 1] + m[2 * pair + 2];
    halves[1][pair] = m[2 * pair + 1] - m[2 * pair + 2];
    powers[pair] = 1;
  }
  VEC_UNROLL
  for (int i = 0; i < points - 1; ++i) {
    vec y = i == 0 ? m[0] + halves[0][0] : halves[i % 2][0] * powers[0];
    FOR_PAIRS(pair) {
      if (pair > 0)
        y = vec_add_scaled(y, powers[pair], halves[i % 2][pair]);
      powers[pair] *= pair_point(points, pair);
    }
    if (i > 0 && i == outputs - 1) {
      vec_store(to + i * step, y + m[points - 1]);
      return;
    }
    vec_store(to + i * step, y);
  }
}

/* Product i of line l starts at from + i * step + l * line_step. */
struct line_products {
  const float *from;
  ptrdiff_t step, line_step;
};

VEC_INLINE void contract_lines_of(int points, ptrdiff_t outputs, struct line_products products,
                                  ptrdiff_t lines, ptrdiff_t channels,
                                  struct line_results results) {
  for (ptrdiff_t line = 0; line < lines; ++line)
    for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
      vec m[MOST_POINTS];
      VEC_UNROLL
      for (int i = 0; i < points; ++i)
        m[i] = vec_load_once(products.from + line * products.line_step + i * products.step + c);
      contract_vector(m, points, outputs, results.to + line * results.line_step + c, results.step);
    }
}

VEC_SHARED void contract_lines(ptrdiff_t points, ptrdiff_t outputs,
                               const struct line_products *products, ptrdiff_t lines,
                               ptrdiff_t channels, const struct line_results *results) {
  if (points == 4)
    contract_lines_of(4, outputs, *products, lines, channels, *results);
  else if (points == 6)
    contract_lines_of(6, outputs, *products, lines, channels, *results);
  else if (points == 8)
    contract_lines_of(8, outputs, *products, lines, channels, *results);
  else
    contract_lines_of(10, outputs, *products, lines, channels, *results);
}
