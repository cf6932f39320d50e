// fp16 on any CPU.
#ifndef DLAC_HALF_H
#define DLAC_HALF_H

#include <stdint.h>

typedef union {
  float number;
  uint32_t bits;
} dlac_float_bits;

static inline uint32_t dlac_bits_of(float x) {
  const dlac_float_bits both = {.number = x};
  return both.bits;
}

static inline float dlac_float_of(uint32_t bits) {
  const dlac_float_bits both = {.bits = bits};
  return both.number;
}

// Rounds to nearest even, and saturates as the hardware's own results do.
static inline uint16_t dlac_to_half(float x) {
  const uint32_t sign = dlac_bits_of(x) >> 16 & 0x8000, bits = dlac_bits_of(x) & 0x7fffffff;
  if (bits >= 0x477fe000)
    return (uint16_t)(sign | (bits > 0x7f800000 ? 0x7e00 : 0x7bff));
  // Adding 0.5 leaves a subnormal's rounded significand in the low bits.
  if (bits < 0x38800000)
    return (uint16_t)(sign | dlac_bits_of(dlac_float_of(bits) + 0.5F));
  return (uint16_t)(sign | (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
}

static inline float dlac_from_half(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000) << 16, bits = (uint32_t)(half & 0x7fff) << 13;
  if ((half & 0x7c00) == 0)
    return dlac_float_of(sign | dlac_bits_of((float)(half & 0x3ff) / (1 << 24)));
  return dlac_float_of(sign |
                       ((half & 0x7c00) == 0x7c00 ? bits | 0x7f800000 : bits + (112U << 23)));
}

#endif
