#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef MODEL_SIZE_COUNT
#define MODEL_SIZE_COUNT 0
#define RUN_MODEL(weights, arena, call) model_run(weights, arena, (call).inputs, (call).outputs)
#define HAS_SHAPES 0
#else
#define RUN_MODEL(weights, arena, call)                                                            \
  model_run(weights, arena, (call).inputs, (call).outputs, (call).sizes, (call).shapes)
#define HAS_SHAPES 1
#endif

#ifdef MODEL_SEED_BYTES
#define SEED_MODEL(arena, seed) model_seed(arena, seed)
#define HAS_SEED 1
#else
#define SEED_MODEL(arena, seed) (void)0
#define HAS_SEED 0
#endif

typedef struct {
  size_t most_bytes, element_bytes;
  int rank, is_f32;
} port;

// Each array has a spare element, since C has no empty ones.
typedef struct {
  const void *inputs[MODEL_INPUT_COUNT + 1];
  void *outputs[MODEL_OUTPUT_COUNT + 1];
  int64_t sizes[MODEL_SIZE_COUNT + 1];
  int64_t *shapes[MODEL_OUTPUT_COUNT + 1];
} model_call;

static void stop(const char *subject, const char *problem) {
  fprintf(stderr, "%s%s\n", subject, problem);
  exit(2);
}

// Memory that is 64-byte aligned and lasts until the program ends.
static void *allocate(size_t bytes);

static void allocate_outputs(model_call *call, const port *outputs) {
  for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
    call->outputs[i] = allocate(outputs[i].most_bytes);
    call->shapes[i] = allocate((size_t)outputs[i].rank * sizeof(int64_t));
  }
}

static size_t output_bytes(const port *output, const int64_t *shape) {
  size_t bytes = HAS_SHAPES ? output->element_bytes : output->most_bytes;
  for (int axis = 0; HAS_SHAPES && axis < output->rank; ++axis)
    bytes *= (size_t)shape[axis];
  return bytes;
}
