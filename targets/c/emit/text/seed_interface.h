// Sets the seed of the random numbers. Each run draws new ones, and keeps the generator's state in
// the first MODEL_SEED_BYTES of the arena. An arena that holds no such state starts from seed 0.
void model_seed(void *arena, uint64_t seed);
