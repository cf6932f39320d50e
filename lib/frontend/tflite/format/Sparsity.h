#pragma once

#include "frontend/tflite/format/Model.h"

namespace dlac::importer::tflite {

/// The tensor whose elements are `stored` in compressed rows or blocks, and 0 elsewhere.
Tensor densified(const TensorType &type, const schema::Sparsity &sparsity, StringRef stored);

} // namespace dlac::importer::tflite
