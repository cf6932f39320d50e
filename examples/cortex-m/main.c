// Classifies one picture with the digits network, with no operating system and no heap.

#include "../digits/seven.h"
#include "board.h"
#include "model.h"

static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));

int main(void) {
  float pixels[64], probabilities[10];
  for (int i = 0; i < 64; ++i)
    pixels[i] = seven[i / 8][i % 8] / 255.0F;

  const void *inputs[] = {pixels};
  void *outputs[] = {probabilities};
  const int status = model_run(model_weights, arena, inputs, outputs);
  if (status != MODEL_OK)
    return status;

  unsigned digit = 0;
  for (unsigned i = 1; i < 10; ++i)
    digit = probabilities[i] > probabilities[digit] ? i : digit;
  board_print("digit", digit);
  board_print("per mille", (unsigned)(probabilities[digit] * 1000));
  board_print("stack bytes", board_stack_bytes());
  return 0;
}
