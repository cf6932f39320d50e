// The state is the next run's seed, and a second word that tells it from leftovers.
static const uint64_t seed_mark = 0x6465657363616c64;

void model_seed(void *arena, uint64_t seed) {
  const uint64_t state[2] = {seed, seed ^ seed_mark};
  memcpy(arena, state, sizeof state);
}

static int64_t take_seed(void *arena, uint64_t step) {
  uint64_t state[2];
  memcpy(state, arena, sizeof state);
  const uint64_t seed = (state[0] ^ state[1]) == seed_mark ? state[0] : 0;
  model_seed(arena, seed + step);
  return (int64_t)seed;
}
