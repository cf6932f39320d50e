// NumPy's formats: .npy, and .npz, which is a zip archive of .npy files.
#pragma once

#include "frontend/common/SourceFile.h"
#include "frontend/tensors/TensorFiles.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer {

/// `readElements` makes a tensor of a part of the bytes.
Tensor readNpy(StringRef bytes,
               llvm::function_ref<Tensor(const TensorType &, StringRef)> readElements);
std::vector<NamedTensor> readNpz(const SourceFile &file);

} // namespace dlac::importer
