#include "onnc-runtime.h"

#include <string.h>

bool ONNC_RUNTIME_has_tensor(const struct ONNC_RUNTIME_tensor_offset_table *table, uint64_t index) {
  return table && strncmp(table->magic, ONNC_RUNTIME_TENSOR_FILE_MAGIC, sizeof table->magic) == 0 &&
         index < table->number_of_tensors;
}

struct ONNC_RUNTIME_tensor_offset
ONNC_RUNTIME_get_tensor_offset(const struct ONNC_RUNTIME_tensor_offset_table *table,
                               uint64_t index) {
  const struct ONNC_RUNTIME_tensor_offset none = {0, 0};
  return ONNC_RUNTIME_has_tensor(table, index) ? table->tensor_offsets[index] : none;
}
