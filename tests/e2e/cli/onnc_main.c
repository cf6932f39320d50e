// A main program in ONNC's style: PROGRAM INPUT WEIGHT. It takes its reader from libonnc-rt.
#include <onnc-runtime.h>

#include <stdio.h>

enum { MOST_FILE_BYTES = 1 << 20, ID = 42 };

static void print_output(uint64_t id, struct ONNC_RUNTIME_tensor_view output) {
  printf("%d", (int)id);
  for (uint64_t i = 0; i < output.size; ++i)
    printf(" %02x", ((const unsigned char *)output.data)[i]);
  printf("\n");
}

int main(int argc, char **argv) {
  static uint64_t contents[2][MOST_FILE_BYTES / sizeof(uint64_t)];
  struct ONNC_RUNTIME_tensor_file files[2] = {{contents[0]}, {contents[1]}};
  for (int i = 0; i < 2; ++i) {
    FILE *file = argc == 3 ? fopen(argv[1 + i], "rb") : NULL;
    if (!file || fread(contents[i], 1, MOST_FILE_BYTES, file) == 0 || fclose(file) != 0)
      return 2;
  }
  const struct ONNC_RUNTIME_inference_context context = {&files[0], &files[1], ID, print_output};
  return model_main(&context);
}
