// Sums and means in int8 whose result is far finer than their operand's step.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// The reduction with a single rounding. Nothing where the usual passes are as good.
std::optional<Operand> exactSum(Context &context, const Node &node);

} // namespace dlac::nvdla::backend
