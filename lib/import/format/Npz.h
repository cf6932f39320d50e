// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include "import/TensorFiles.h"
#include "import/format/SourceFile.h"

namespace dlac::importer {

bool isNpz(StringRef bytes);
std::vector<NamedTensor> readNpz(const SourceFile &file);

} // namespace dlac::importer
