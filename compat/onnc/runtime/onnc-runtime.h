// The interface between a model that `onnc -mquadruple clang` compiled and the program around it.
// Its names and layouts are ONNC's, so that programs written for ONNC build unchanged.
#ifndef DLAC_ONNC_RUNTIME_H
#define DLAC_ONNC_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ONNC_RUNTIME_TENSOR_FILE_MAGIC ".TSR"

// A source of numbered tensors. Only ONNC_RUNTIME_read_tensor gives `data` a meaning.
struct ONNC_RUNTIME_tensor_file {
  void *data;
};

// Here and below, sizes are in bytes.
struct ONNC_RUNTIME_tensor_view {
  void *data;
  uint64_t size;
};

// Where a tensor lies, from the start of its file.
struct ONNC_RUNTIME_tensor_offset {
  uint64_t offset;
  uint64_t size;
};

// What an input file or a weight file starts with, in the host's byte order.
struct ONNC_RUNTIME_tensor_offset_table {
  char magic[8];
  uint64_t number_of_tensors;
  struct ONNC_RUNTIME_tensor_offset tensor_offsets[];
};

struct ONNC_RUNTIME_inference_context {
  // Tensor i is the model's input i.
  struct ONNC_RUNTIME_tensor_file *input;
  struct ONNC_RUNTIME_tensor_file *weight;
  uint64_t id;
  // Called with `id` for each output in turn. The data lasts until model_main returns.
  void (*completed)(uint64_t id, struct ONNC_RUNTIME_tensor_view output);
};

// Runs the model. Returns 0, or else prints the fault to standard error and gives no output.
int model_main(const struct ONNC_RUNTIME_inference_context *context);

// The program supplies these two, or takes libonnc-rt's, for which `data` is the whole file in
// memory. A tensor that is not there has a view of NULL and 0.
struct ONNC_RUNTIME_tensor_view ONNC_RUNTIME_read_tensor(struct ONNC_RUNTIME_tensor_file *file,
                                                         uint64_t index);
const struct ONNC_RUNTIME_tensor_offset_table *
ONNC_RUNTIME_read_tensor_offset_table(struct ONNC_RUNTIME_tensor_file *file);

// The program supplies these two as well, or takes libonnc-rt's.
bool ONNC_RUNTIME_has_tensor(const struct ONNC_RUNTIME_tensor_offset_table *table, uint64_t index);
struct ONNC_RUNTIME_tensor_offset
ONNC_RUNTIME_get_tensor_offset(const struct ONNC_RUNTIME_tensor_offset_table *table,
                               uint64_t index);

#ifdef __cplusplus
}
#endif

#endif
