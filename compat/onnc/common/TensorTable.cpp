#include "compat/onnc/common/TensorTable.h"

#include "compat/onnc/runtime/onnc-runtime.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac {
namespace {

template <class T>
void writeRaw(const T &value, llvm::raw_ostream &os) {
  os.write(reinterpret_cast<const char *>(&value), sizeof value);
}

} // namespace

void writeTensorTable(ArrayRef<ArrayRef<uint8_t>> tensors, llvm::raw_ostream &os) {
  const char magic[8] = ONNC_RUNTIME_TENSOR_FILE_MAGIC;
  writeRaw(magic, os);
  writeRaw(uint64_t(tensors.size()), os);
  uint64_t offsetBytes = sizeof(ONNC_RUNTIME_tensor_offset_table) +
                         tensors.size() * sizeof(ONNC_RUNTIME_tensor_offset);
  for (const ArrayRef<uint8_t> bytes : tensors) {
    writeRaw(ONNC_RUNTIME_tensor_offset{offsetBytes, bytes.size()}, os);
    offsetBytes += bytes.size();
  }
  for (const ArrayRef<uint8_t> bytes : tensors)
    os << llvm::toStringRef(bytes);
}

} // namespace dlac
