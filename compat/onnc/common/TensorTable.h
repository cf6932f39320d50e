// ONNC's .TSR files, which hold inputs or weights. runtime/onnc-runtime.h gives the layout.
#pragma once

#include "support/Error.h"

namespace dlac {

void writeTensorTable(ArrayRef<ArrayRef<uint8_t>> tensors, llvm::raw_ostream &os);

} // namespace dlac
