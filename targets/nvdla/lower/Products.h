// The operators whose weights are computed, as products of images with a filter each.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// A MatMul, a Conv or a ConvTranspose.
Operand lowerProduct(Context &context, const Node &node);

/// The axes of a MatMul's result as its layer writes them, the outermost first.
Ints storedOrderOf(const Node &matMul);

Constraint fitsComputedWeights(const Hardware &hardware);

} // namespace dlac::nvdla::backend
