#include "targets/nvdla/runtime/BufferFiles.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

static std::string bufferPath(StringRef prefix, size_t index) {
  return text(prefix, index, ".bin");
}

void addBuffers(OutputFiles &files, StringRef prefix, const Buffers &buffers) {
  for (size_t index = 0; index < buffers.size(); ++index)
    files.add(bufferPath(prefix, index), ArrayRef(buffers[index]));
}

Bytes readBuffer(StringRef prefix, size_t index) {
  const std::string path = bufferPath(prefix, index);
  return fileExists(path) ? mapFile(path).bytes.vec() : Bytes();
}

ProcessResult runOnBuffers(std::vector<std::string> command, ArrayRef<std::string> options,
                           const Buffers &inputs, const ScratchFolder &folder) {
  OutputFiles files;
  addBuffers(files, folder.file("input_"), inputs);
  files.commit();
  for (size_t i = 0; i < inputs.size(); ++i)
    command.insert(command.end(), {"--input", bufferPath(folder.file("input_"), i)});
  command.insert(command.end(), {"--output-prefix", folder.file("output_")});
  llvm::append_range(command, options);
  return runProcess(command);
}

} // namespace dlac::nvdla::backend
