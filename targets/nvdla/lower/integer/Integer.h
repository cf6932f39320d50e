// The operators that divide by a tensor, on the integer engines.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

Operand lowerIntegerNorm(Context &context, const Node &node);
Operand lowerIntegerSoftmax(Context &context, const Node &node);
Operand lowerIntegerQuotient(Context &context, const Node &node);

/// The operand of attention's Softmax less each row's maximum, if its stored form is too coarse.
std::optional<Operand> finerLogits(Context &context, const Node &softmax);

} // namespace dlac::nvdla::backend
