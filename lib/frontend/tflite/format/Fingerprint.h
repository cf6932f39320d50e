#pragma once

#include "frontend/common/SourceFile.h"

namespace dlac::importer::tflite {

/// A hash of the operators, tensors and weights. Only the shapes of constants count.
uint64_t fingerprintOf(const SourceFile &file);

} // namespace dlac::importer::tflite
