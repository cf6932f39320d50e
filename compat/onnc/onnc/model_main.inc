#ifdef ONNC_MODEL_SEED_BYTES
#include <time.h>
#endif

// The heap blocks of one call: the weights, the arena, and one for each port.
struct onnc_call {
  void *blocks[2 + ONNC_MODEL_INPUT_COUNT + ONNC_MODEL_OUTPUT_COUNT];
  int block_count;
  const char *fault;
};

static void *onnc_allocate(struct onnc_call *call, size_t bytes) {
  char *block = malloc(bytes + 64);
  if (!block) {
    call->fault = "there is not enough memory";
    return NULL;
  }
  call->blocks[call->block_count++] = block;
  return block + 64 - (uintptr_t)block % 64;
}

// A tensor of a file, copied only if the reader's memory is not aligned.
static const void *onnc_fetch(struct onnc_call *call, struct ONNC_RUNTIME_tensor_file *file,
                              int index, size_t bytes, size_t alignment, const char *mismatch) {
  const struct ONNC_RUNTIME_tensor_view view = ONNC_RUNTIME_read_tensor(file, (uint64_t)index);
  if (view.size != bytes || (!view.data && bytes > 0)) {
    call->fault = mismatch;
    return NULL;
  }
  if ((uintptr_t)view.data % alignment == 0)
    return view.data;
  void *copy = onnc_allocate(call, bytes);
  return copy ? memcpy(copy, view.data, bytes) : NULL;
}

static void onnc_infer(struct onnc_call *call,
                       const struct ONNC_RUNTIME_inference_context *context) {
  const struct onnc_port *results = onnc_ports + ONNC_MODEL_INPUT_COUNT;
  const void *inputs[ONNC_MODEL_INPUT_COUNT + 1] = {0};
  void *outputs[ONNC_MODEL_OUTPUT_COUNT];
  int64_t sizes[ONNC_MODEL_OUTPUT_COUNT][ONNC_MOST_RANK], *shapes[ONNC_MODEL_OUTPUT_COUNT];

  const void *weights = onnc_fetch(call, context->weight, 0, ONNC_MODEL_WEIGHT_BYTES, 64,
                                   "the weight file is missing, or belongs to another model");
  for (int i = 0; i < ONNC_MODEL_INPUT_COUNT; ++i)
    inputs[i] =
        onnc_fetch(call, context->input, i, onnc_ports[i].most_bytes, onnc_ports[i].element_bytes,
                   "an input is missing, or has the wrong size");
  for (int i = 0; i < ONNC_MODEL_OUTPUT_COUNT; ++i) {
    outputs[i] = onnc_allocate(call, results[i].most_bytes);
    shapes[i] = sizes[i];
  }
  void *arena = onnc_allocate(call, ONNC_MODEL_ARENA_BYTES);
  if (call->fault)
    return;

#ifdef ONNC_MODEL_SEED_BYTES
  // Each call has a new arena, and ONNC's interface has no place for a seed.
  onnc_model_seed(arena, (uint64_t)time(NULL) << 32 ^ (uint64_t)clock());
#endif
#ifdef ONNC_MODEL_SIZE_COUNT
  const int status = onnc_model_run(weights, arena, inputs, outputs, NULL, shapes);
  const int has_shapes = 1;
#else
  const int status = onnc_model_run(weights, arena, inputs, outputs);
  const int has_shapes = 0;
#endif
  if (status != ONNC_MODEL_OK) {
    call->fault = onnc_model_error(status);
    return;
  }
  for (int i = 0; i < ONNC_MODEL_OUTPUT_COUNT && context->completed; ++i) {
    struct ONNC_RUNTIME_tensor_view view = {outputs[i], results[i].most_bytes};
    if (has_shapes)
      view.size = results[i].element_bytes;
    for (int axis = 0; has_shapes && axis < results[i].rank; ++axis)
      view.size *= (uint64_t)shapes[i][axis];
    context->completed(context->id, view);
  }
}

int model_main(const struct ONNC_RUNTIME_inference_context *context) {
  struct onnc_call call = {{0}, 0, NULL};
  onnc_infer(&call, context);
  for (int i = 0; i < call.block_count; ++i)
    free(call.blocks[i]);
  // Programs written for ONNC do not look at the result, so the fault must be seen another way.
  if (call.fault)
    fprintf(stderr, "model_main: %s\n", call.fault);
  return call.fault != NULL;
}
