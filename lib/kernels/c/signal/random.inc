// Random numbers from a counter, so that any thread can draw any of them.

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw. The counter is the block and then the stream.
static void philox(uint64_t bits[2], uint64_t key, uint64_t block, uint64_t stream) {
  uint32_t c0 = (uint32_t)block, c1 = (uint32_t)(block >> 32);
  uint32_t c2 = (uint32_t)stream, c3 = (uint32_t)(stream >> 32);
  uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
  for (int i = 0; i < 10; ++i, k0 += 0x9e3779b9U, k1 += 0xbb67ae85U) {
    const uint64_t first = (uint64_t)0xd2511f53U * c0, second = (uint64_t)0xcd9e8d57U * c2;
    c0 = (uint32_t)(second >> 32) ^ c1 ^ k0;
    c1 = (uint32_t)second;
    c2 = (uint32_t)(first >> 32) ^ c3 ^ k1;
    c3 = (uint32_t)first;
  }
  bits[0] = (uint64_t)c1 << 32 | c0;
  bits[1] = (uint64_t)c3 << 32 | c2;
}

// Only the bits that T holds are taken, since rounding could give 1.
static inline T unit_fraction_T(uint64_t bits) {
  return sizeof(T) == 4 ? (T)(bits >> 40) / 16777216
                        : (T)((double)(bits >> 11) / 9007199254740992.0);
}

// A task is 1024 numbers. Each block of bits gives two, by Box and Muller's method if normal.
static void draw_T(ptrdiff_t task, T *y, const int64_t *seed, int64_t stream, ptrdiff_t count,
                   int is_normal) {
  for (ptrdiff_t i = task * 1024; i < count && i < task * 1024 + 1024; i += 2) {
    uint64_t bits[2];
    philox(bits, (uint64_t)*seed, (uint64_t)i / 2, (uint64_t)stream);
    T first = unit_fraction_T(bits[0]), second = unit_fraction_T(bits[1]);
    if (is_normal) {
      const double radius = sqrt(-2 * log((double)((bits[0] >> 11) + 1) / 9007199254740992.0));
      const double angle = 6.283185307179586 * second;
      first = (T)(radius * cos(angle));
      second = (T)(radius * sin(angle));
    }
    y[i] = first;
    if (i + 1 < count)
      y[i + 1] = second;
  }
}
