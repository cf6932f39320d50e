#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  // A raw input may have any size between the least and the most.
  size_t offset, raw_bytes, least_bytes, most_bytes, tensor_bytes;
} port;

// The inputs, and then the outputs.
static const port ports[] = {
    // The ports.
    {0, 0, 0, 0, 0},
};

enum { WRONG_RESULT = 1, REFUSED = 2 };

static void stop(const char *subject, const char *problem) {
  fprintf(stderr, "error: %s%s\n", subject, problem);
  exit(REFUSED);
}

static unsigned char *allocate(size_t bytes) {
  // The list keeps the blocks in use, for leak checkers.
  static void *blocks;
  void **block = calloc(bytes + DLAC_ALIGNMENT, 1);
  if (!block)
    stop("", "there is not enough memory");
  *block = blocks;
  blocks = block;
  return (unsigned char *)block + DLAC_ALIGNMENT - (uintptr_t)block % DLAC_ALIGNMENT;
}

static void read_file(const char *path, void *contents, size_t least, size_t most) {
  FILE *file = fopen(path, "rb");
  if (!file)
    stop(path, ": cannot be read");
  if (fread(contents, 1, most, file) < least || fgetc(file) != EOF)
    stop(path, ": has the wrong size; the header gives each input's");
  fclose(file);
}

static void write_file(const char *prefix, int index, const void *contents, size_t bytes) {
  char path[4096];
  snprintf(path, sizeof path, "%s%d.bin", prefix, index);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(contents, 1, bytes, file) != bytes || fclose(file) != 0)
    stop(path, ": cannot be written");
}

// The files hold the ports' raw buffers, as for nvdla-sim. With --tensors they hold the dense
// tensors of model_run, and --raw-prefix gives the raw outputs too.
int main(int argc, char **argv) {
  static const char usage[] =
      "usage: PROGRAM [--tensors [--raw-prefix P]] [--input FILE]... --output-prefix P";
  unsigned char *arena = allocate(MODEL_ARENA_BYTES);
  const char *paths[MODEL_INPUT_COUNT + 1] = {NULL}, *prefix = NULL, *raw_prefix = NULL;
  int path_count = 0, has_tensors = 0;
  for (int i = 1; i < argc; ++i)
    if (strcmp(argv[i], "--tensors") == 0)
      has_tensors = 1;
    else if (strcmp(argv[i], "--input") == 0 && i + 1 < argc && path_count < MODEL_INPUT_COUNT)
      paths[path_count++] = argv[++i];
    else if (strcmp(argv[i], "--output-prefix") == 0 && i + 1 < argc)
      prefix = argv[++i];
    else if (strcmp(argv[i], "--raw-prefix") == 0 && i + 1 < argc)
      raw_prefix = argv[++i];
    else
      stop(usage, "");
  if (!prefix || path_count != MODEL_INPUT_COUNT)
    stop(usage, ", with one --input for each of the model's");

  static void *data[MODEL_INPUT_COUNT + MODEL_OUTPUT_COUNT + 1];
  for (int i = 0; i < MODEL_INPUT_COUNT + MODEL_OUTPUT_COUNT; ++i) {
    const port *p = &ports[i];
    data[i] = has_tensors ? allocate(p->tensor_bytes) : arena + p->offset;
    if (i < MODEL_INPUT_COUNT)
      read_file(paths[i], data[i], has_tensors ? p->tensor_bytes : p->least_bytes,
                has_tensors ? p->tensor_bytes : p->most_bytes);
  }
  void **outputs = data + MODEL_INPUT_COUNT;
  const int status = has_tensors
                         ? model_run(model_weights, arena, (const void *const *)data, outputs)
                         : model_run_raw(model_weights, arena);
  if (status != DLAC_OK)
    return status == DLAC_BAD_INPUT ? WRONG_RESULT : REFUSED;
  for (int i = 0; i < MODEL_OUTPUT_COUNT; ++i) {
    const port *p = &ports[MODEL_INPUT_COUNT + i];
    write_file(prefix, i, outputs[i], has_tensors ? p->tensor_bytes : p->raw_bytes);
    if (raw_prefix)
      write_file(raw_prefix, i, arena + p->offset, p->raw_bytes);
  }
  return 0;
}
