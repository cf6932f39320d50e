// Passes buffers to another program and back, in files.
#pragma once

#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "target/Target.h"
#include "targets/nvdla/ir/Numbers.h"

namespace dlac::nvdla::backend {

/// As PREFIX0.bin, PREFIX1.bin and so on, which is how nvdla-sim names them.
void addBuffers(OutputFiles &files, StringRef prefix, const Buffers &buffers);

/// Empty if the file is missing.
Bytes readBuffer(StringRef prefix, size_t index);

/// The command takes --input and --output-prefix as nvdla-sim does, and then `options`. Its outputs
/// go to the folder, with the prefix output_.
ProcessResult runOnBuffers(std::vector<std::string> command, ArrayRef<std::string> options,
                           const Buffers &inputs, const ScratchFolder &folder);

} // namespace dlac::nvdla::backend
