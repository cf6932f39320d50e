/* Exact sums of products of unsigned and signed bytes. Each lane of a vector of weights holds a
   quad: the bytes of four input channels. A quad of inputs takes QUAD_WORDS words of 32 bits. */
#pragma once

#include "vector.h"

#if defined(VEC_AVX512) && defined(__AVX512VNNI__)
#define VEC_DOT_QUADS(sums, a, b) _mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b))
#elif defined(VEC_AVX2) && defined(__AVXVNNI__)
#define VEC_DOT_QUADS(sums, a, b)                                                                  \
  _mm256_dpbusd_avx_epi32((__m256i)(sums), (__m256i)(a), (__m256i)(b))
#elif defined(VEC_AVX512) && defined(__AVX512BW__)
#define VEC_EVEN_THEN_ODD(x) _mm512_shuffle_epi32((__m512i)(x), _MM_PERM_DBCA)
#elif defined(VEC_AVX2)
#define VEC_EVEN_THEN_ODD(x) _mm256_shuffle_epi32((__m256i)(x), _MM_SHUFFLE(3, 1, 2, 0))
#endif

#ifdef VEC_EVEN_THEN_ODD
/* x86's own product of bytes saturates, so the quad is done as two pairs of 16-bit numbers: its
   even bytes, then its odd ones. */
enum { QUAD_WORDS = 2 };
typedef uint16_t quad_element;
typedef int16_t vec_short __attribute__((vector_size(4 * VEC_LANES)));
typedef uint16_t vec_unsigned_short __attribute__((vector_size(4 * VEC_LANES)));

VEC_INLINE vec_int vec_in_quad_order(vec_int inputs) {
  return (vec_int)VEC_EVEN_THEN_ODD(inputs);
}

VEC_INLINE vec_int vec_weights_for_word(vec_int quads, int word) {
  return (vec_int)((word == 0 ? (vec_short)((vec_unsigned_short)quads << 8) : (vec_short)quads) >>
                   8);
}

VEC_INLINE vec_int vec_dot(vec_int sums, vec_int inputs, vec_int weights) {
  /* Given intrinsics, compilers regroup the integer sums and run out of registers. */
  vec_int products;
  __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                   : "+v"(sums), "=&v"(products)
                   : "v"(inputs), "v"(weights));
  return sums;
}
#else
enum { QUAD_WORDS = 1 };
typedef uint8_t quad_element;

VEC_INLINE vec_int vec_in_quad_order(vec_int inputs) {
  return inputs;
}

VEC_INLINE vec_int vec_weights_for_word(vec_int quads, int word) {
  (void)word;
  return quads;
}

VEC_INLINE vec_int vec_dot(vec_int sums, vec_int inputs, vec_int weights) {
#ifdef VEC_DOT_QUADS
  return (vec_int)VEC_DOT_QUADS(sums, inputs, weights);
#else
  VEC_UNROLL
  for (int bit = 0; bit < 32; bit += 8)
    sums += (inputs >> bit & 255) * ((vec_int)((vec_unsigned)weights << (24 - bit)) >> 24);
  return sums;
#endif
}
#endif

typedef quad_element vec_elements __attribute__((vector_size(sizeof(quad_element) * VEC_LANES)));

VEC_INLINE vec_int vec_load_words(const void *from) {
  vec_int words;
  memcpy(&words, from, sizeof words);
  return words;
}

VEC_INLINE vec_int vec_splat_word(const void *from) {
  int32_t word;
  memcpy(&word, from, sizeof word);
  return word + (vec_int){0};
}
