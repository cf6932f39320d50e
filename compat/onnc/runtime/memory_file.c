// Apart from table.c, so that the linker leaves it out of a program that has its own reader.
#include "onnc-runtime.h"

const struct ONNC_RUNTIME_tensor_offset_table *
ONNC_RUNTIME_read_tensor_offset_table(struct ONNC_RUNTIME_tensor_file *file) {
  return file ? file->data : NULL;
}

struct ONNC_RUNTIME_tensor_view ONNC_RUNTIME_read_tensor(struct ONNC_RUNTIME_tensor_file *file,
                                                         uint64_t index) {
  const struct ONNC_RUNTIME_tensor_offset_table *table =
      ONNC_RUNTIME_read_tensor_offset_table(file);
  struct ONNC_RUNTIME_tensor_view view = {NULL, 0};
  if (ONNC_RUNTIME_has_tensor(table, index)) {
    const struct ONNC_RUNTIME_tensor_offset place = ONNC_RUNTIME_get_tensor_offset(table, index);
    view.data = (char *)file->data + place.offset;
    view.size = place.size;
  }
  return view;
}
