// Classifies one picture with the digits network on NVDLA, with no operating system or C library.
#include "../digits/seven.h"
#include "console.h"
#include "model.h"

static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(DLAC_ALIGNMENT)));

int main(void) {
  static float pixels[64], probabilities[10];
  static const void *const inputs[] = {pixels};
  static void *const outputs[] = {probabilities};
  static char line[] = "digit: ?\n";
  for (int i = 0; i < 64; ++i)
    pixels[i] = seven[i / 8][i % 8] / 255.0F;

  const int status = model_run(model_weights, arena, inputs, outputs);
  if (status != DLAC_OK)
    return status;

  int digit = 0;
  for (int i = 1; i < 10; ++i)
    digit = probabilities[i] > probabilities[digit] ? i : digit;
  line[7] = (char)('0' + digit);
  console_print(line);
  return 0;
}
