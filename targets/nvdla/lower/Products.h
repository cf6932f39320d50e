// Products whose weights are computed: one engine's result is laid out as the next one's weights.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// A MatMul, a Conv or a ConvTranspose.
Operand lowerProduct(Context &context, const Node &node);

Constraint fitsComputedWeights(const Hardware &hardware);

} // namespace dlac::nvdla::backend
