// NumPy's .npy format.
#pragma once

#include "frontend/common/SourceFile.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer {

bool isNpy(StringRef bytes);
/// `readElements` makes a tensor of a part of the bytes.
Tensor readNpy(StringRef bytes,
               llvm::function_ref<Tensor(const TensorType &, StringRef)> readElements);

} // namespace dlac::importer
