// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include "frontend/common/SourceFile.h"
#include "frontend/tensors/TensorFiles.h"

namespace dlac::importer {

bool isNpz(StringRef bytes);
std::vector<NamedTensor> readNpz(const SourceFile &file);

} // namespace dlac::importer
