// How much of an operand's rounding error is left in a node's result.
#pragma once

#include "ir/Graph.h"

namespace dlac::nvdla::backend {

/// The root mean square of the result's errors over that of the operand's, which are independent.
/// Nothing for a node whose result does not follow the operand smoothly. `channelMagnitudes` are
/// the operand's, if they are known.
std::optional<double> errorGain(const Node &node, size_t operand,
                                ArrayRef<float> channelMagnitudes = {});

/// The size of an ordinary number in a tensor that fills the int8 range.
double ordinarySize(const Quantization &quantParams);

} // namespace dlac::nvdla::backend
