// Fixed-point arithmetic with the roundings of TFLite and gemmlowp. A number has `bits` bits
// besides its sign, 15 or 31, and is held in 64 so that no operand makes anything overflow.

static inline int64_t bounded(int64_t x, int64_t least, int64_t most) {
  return x < least ? least : x > most ? most : x;
}

static inline int64_t two_to_the(int exponent) {
  return (int64_t)1 << exponent;
}

static inline int32_t bit_length(uint64_t x) {
  int32_t length = 0;
  for (int step = 32; step > 0; step /= 2)
    if (x >> length >> step)
      length += step;
  return length + (x != 0);
}

// x / 2^shift, with ties away from 0.
static inline int64_t rounding_shift(int64_t x, int shift) {
  return shift == 0 ? x : (x + two_to_the(shift - 1) - (x < 0)) >> shift;
}

static inline int64_t saturating_shift(int64_t x, int shift, int bits) {
  return bounded(x * two_to_the(shift), -two_to_the(bits), two_to_the(bits) - 1);
}

// The upper half of the doubled product, with ties upwards.
static inline int64_t high_product(int64_t a, int64_t b, int bits) {
  const int64_t product = (a * b + two_to_the(bits - 1)) >> bits;
  return product - (product == two_to_the(bits));
}

static inline int64_t rescale_twice(int64_t x, int32_t multiplier, int32_t exponent) {
  const int32_t raised = (int32_t)((uint32_t)x << bounded(exponent, 0, 31));
  return rounding_shift(high_product(raised, multiplier, 31), (int)-bounded(exponent, -62, 0));
}

static inline int64_t rescale_once(int64_t x, int32_t multiplier, int32_t exponent) {
  const int64_t upper = bounded(((int64_t)multiplier + 0x8000) >> 16, -0x7fff, 0x7fff);
  const int shift = 15 - (int)bounded(exponent, -47, 14);
  return (int64_t)((uint64_t)x * (uint64_t)upper + (uint64_t)two_to_the(shift - 1)) >> shift;
}

// It keeps 54 bits of the 128-bit product. The last is half a step of an f64, and adding it carries
// exactly where rounding to an f64 would reach a tie of the second rounding.
static inline int64_t rescale_as_double(int64_t x, int64_t multiplier, int32_t exponent) {
  const uint64_t a = x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
  const uint64_t b = (uint64_t)bounded(multiplier, 0, two_to_the(53));
  const uint64_t cross = (a >> 32) * (b & 0xffffffff) + (a & 0xffffffff) * (b >> 32) +
                         ((a & 0xffffffff) * (b & 0xffffffff) >> 32);
  const uint64_t high = (a >> 32) * (b >> 32) + (cross >> 32), low = a * b;
  const int surplus = (high ? 64 + bit_length(high) : bit_length(low)) - 54;
  const uint64_t kept = surplus < 0    ? low
                        : surplus == 0 ? low + 1
                                       : ((high << (64 - surplus)) | (low >> surplus)) + 1;
  const int64_t shift = 53 - (int64_t)exponent - (surplus < 0 ? 0 : surplus);
  const int64_t size = rounding_shift((int64_t)kept, (int)bounded(shift, 0, 62));
  return x < 0 ? -size : size;
}

static inline int64_t centre_integer(int64_t x, int32_t zero_point, int32_t shift) {
  return (int64_t)(((uint64_t)x - (uint64_t)(int64_t)zero_point) << shift);
}

static inline int64_t offset_integer(int64_t x, int32_t zero_point, int32_t least, int32_t most) {
  return bounded(x, (int64_t)least - zero_point, (int64_t)most - zero_point) + zero_point;
}

// NaN becomes the least.
static inline int64_t quantize_away(float x, float scale) {
  const float steps = roundf(x / scale);
  return steps > 65536 ? 65536 : steps > -65536 ? (int64_t)steps : -65536;
}

// A constant that is given with 31 bits.
static inline int64_t fixed_constant(int64_t value, int bits) {
  return rounding_shift(value, 31 - bits);
}

// Taylor's series about -1/8 for the part above -1/4, times a factor for each higher bit.
static int64_t fixed_exp(int64_t x, int32_t integer_bits, int32_t bits) {
  static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308,
                                    39332535,   720401,     242};
  const int64_t one = two_to_the(bits) - 1, quarter = two_to_the(bits - integer_bits - 2);
  if (x >= 0 || x < -128 * quarter)
    return x >= 0 ? one : 0;
  const int64_t part = (x & (quarter - 1)) - quarter;
  const int64_t t = part * two_to_the(integer_bits) + two_to_the(bits - 3);
  const int64_t t2 = high_product(t, t, bits), t3 = high_product(t2, t, bits);
  const int64_t higher = high_product(rounding_shift(high_product(t2, t2, bits), 2) + t3,
                                      fixed_constant(715827883, bits), bits);
  const int64_t centre = fixed_constant(1895147668, bits);
  int64_t y =
      bounded(centre + high_product(centre, t + rounding_shift(higher + t2, 1), bits), 0, one);
  for (int i = 0; i < 7; ++i)
    if ((part - x) & (quarter << i))
      y = high_product(y, fixed_constant(factors[i], bits), bits);
  return y;
}

// 2 / (1 + x) with two integer bits, for x from 0 to 1, by three steps of Newton's method.
static int64_t two_over_one_plus(int64_t x, int bits) {
  const int64_t half = (x + two_to_the(bits)) / 2;
  int64_t y = fixed_constant(1515870810, bits) +
              high_product(half, fixed_constant(-1010580540, bits), bits);
  for (int i = 0; i < 3; ++i) {
    const int64_t error = two_to_the(bits - 2) - high_product(half, y, bits);
    y += saturating_shift(high_product(y, error, bits), 2, bits);
  }
  return y;
}

static int64_t one_over_one_plus(int64_t x, int bits) {
  return saturating_shift(two_over_one_plus(x, bits), 1, bits);
}

static int64_t fixed_logistic(int64_t x, int32_t integer_bits, int32_t bits) {
  const int64_t y = one_over_one_plus(fixed_exp(x < 0 ? x : -x, integer_bits, bits), bits);
  return x == 0 ? two_to_the(bits - 1) : x > 0 ? y : two_to_the(bits) - 1 - y;
}

static int64_t fixed_tanh(int64_t x, int32_t integer_bits, int32_t bits) {
  const int64_t above = two_over_one_plus(fixed_exp(x < 0 ? x : -x, integer_bits + 1, bits), bits);
  const int64_t y = saturating_shift(above - two_to_the(bits - 2), 2, bits);
  return x == 0 ? 0 : x > 0 ? y : -y;
}

static int64_t leading_zeros(int64_t x) {
  return 32 - bit_length((uint32_t)x);
}

static int64_t fixed_reciprocal(int64_t x) {
  return one_over_one_plus((int64_t)(((uint64_t)x << leading_zeros(x)) & 0x7fffffff), 31);
}

// The power of 4 that brings x between 2^27 and 2^29.
static int sqrt_headroom(int64_t x) {
  return x >= two_to_the(29) ? -1 : (int)(leading_zeros(x) - 1) / 2 - 1;
}

static int64_t inverse_sqrt_exponent(int64_t x) {
  return x <= 1 ? 0 : bounded(sqrt_headroom(x) - 11, -12, 0);
}

// Five steps of Newton's method, with three integer bits.
static int64_t inverse_sqrt(int64_t x) {
  if (x <= 1)
    return INT32_MAX;
  const int headroom = sqrt_headroom(x);
  const int64_t half = rounding_shift((headroom < 0 ? x / 4 : x << 2 * headroom) >> 1, 1);
  int64_t y = two_to_the(28);
  for (int i = 0; i < 5; ++i) {
    const int64_t cube = saturating_shift(high_product(high_product(y, y, 31), y, 31), 6, 31);
    y = saturating_shift(high_product(3 << 27, y, 31) - high_product(half, cube, 31), 3, 31);
  }
  return high_product(y, 1518500250, 31) << bounded(headroom - 11, 0, 31);
}

// A power of sqrt(2) brings x near 2^(-1/4), where a rational function gives its logarithm.
static int64_t fixed_log(int64_t x) {
  const int64_t sqrt_half = 1518500250, centre = 1805811301, one = two_to_the(25);
  x = bounded(x, two_to_the(19), INT32_MAX);
  const int first = (int)leading_zeros(x) - 1;
  const int second = (int)leading_zeros(high_product(x, sqrt_half, 31)) - 1;
  const int64_t lowered = saturating_shift(high_product(x << first, sqrt_half, 31), 1, 31);
  const int64_t r = bounded(saturating_shift(x, second, 31), 0, lowered);
  const int64_t power =
      bounded((11 - first) * one + one / 4, (12 - second) * one - one / 4, INT32_MAX);
  const int64_t p = (r + centre + 1) / 2, q = 2 * (r - centre), q2 = high_product(q, q, 31);
  const int64_t above =
      high_product(q, r, 31) + high_product(high_product(q, q2, 31), 117049297, 31);
  const int64_t below = high_product(p, 1057819769 + q + high_product(127690142, q2, 31), 31) +
                        high_product(638450708, q, 31);
  const int64_t rest = high_product(rounding_shift(above, 6), one_over_one_plus(below, 31), 31);
  return saturating_shift(high_product(power, 1488522236, 31) + rest, 1, 31);
}
