// C99 has no aligned allocation. The blocks form a list, so that leak checkers see them in use.
static void *allocate(size_t bytes) {
  static void *volatile blocks;
  void **block = malloc(bytes + 64);
  if (!block)
    stop("", "there is not enough memory");
  *block = blocks;
  blocks = block;
  return (char *)block + 64 - (uintptr_t)block % 64;
}

// Gives the file's length, or one more than `room` if it does not fit.
static size_t read_file(const char *path, const void **contents, size_t room) {
  void *memory = memset(allocate(room), 0, room);
  FILE *file = fopen(path, "rb");
  if (!file)
    stop(path, ": cannot be read");
  size_t bytes = fread(memory, 1, room, file);
  bytes += fgetc(file) != EOF;
  fclose(file);
  *contents = memory;
  return bytes;
}

static void write_file(const char *path, const void *contents, size_t bytes) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(contents, 1, bytes, file) != bytes || fclose(file) != 0)
    stop(path, ": cannot be written");
}

static void print_largest(int output, const float *values, size_t count) {
  size_t best = 0;
  for (size_t i = 1; i < count; ++i)
    best = values[i] > values[best] ? i : best;
  printf("output %d: the largest of %lu values is %g, at index %lu\n", output, (unsigned long)count,
         values[best], (unsigned long)best);
}

// Runs the model on files of raw elements, and writes output_N.bin in the current folder.
int main(int argc, char **argv) {
  const port *outputs = ports + MODEL_INPUT_COUNT;
  static model_call call;
  const int required = 2 + MODEL_INPUT_COUNT + MODEL_SIZE_COUNT;
  if (argc < required || argc > required + HAS_SEED)
    stop(MODEL_SIZE_COUNT ? "usage: PROGRAM WEIGHTS INPUT... SIZE..."
                          : "usage: PROGRAM WEIGHTS INPUT...",
         HAS_SEED ? " [SEED]" : "");
  const void *weights = NULL;
  if (read_file(argv[1], &weights, MODEL_WEIGHT_BYTES) != MODEL_WEIGHT_BYTES)
    stop(argv[1], ": has the wrong size");
  for (int i = 0; i < MODEL_SIZE_COUNT; ++i)
    call.sizes[i] = atoll(argv[2 + MODEL_INPUT_COUNT + i]);
  size_t lengths[MODEL_INPUT_COUNT + 1];
  for (int i = 0; i < MODEL_INPUT_COUNT; ++i)
    lengths[i] = read_file(argv[2 + i], &call.inputs[i], ports[i].most_bytes);
  allocate_outputs(&call, outputs);

  void *arena = allocate(MODEL_ARENA_BYTES);
  SEED_MODEL(arena, argc > required ? strtoull(argv[required], NULL, 10) : 0);
  const int status = RUN_MODEL(weights, arena, call);
  // Only sizes that the model has accepted say how long an input is.
  for (int i = 0; i < MODEL_INPUT_COUNT && status != MODEL_BAD_SIZE; ++i)
    if (lengths[i] != input_bytes(i, call.sizes))
      stop(argv[2 + i], ": has the wrong size");
  if (status != MODEL_OK)
    stop("", model_error(status));

  for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
    const size_t bytes = output_bytes(&outputs[i], call.shapes[i]);
    char path[32];
    snprintf(path, sizeof path, "output_%d.bin", i);
    write_file(path, call.outputs[i], bytes);
    if (outputs[i].is_f32 && bytes > 0)
      print_largest(i, call.outputs[i], bytes / sizeof(float));
  }
  return 0;
}
