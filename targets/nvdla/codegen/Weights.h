// Weights in the order and the form in which the convolution core fetches them.
#pragma once

#include "targets/nvdla/ir/Numbers.h"

namespace dlac::nvdla::backend {

/// The mask and the group sizes are empty unless the weights are compressed.
struct PackedWeights {
  Bytes values, mask, groupSizes;
};

/// The weights of one operation.
PackedWeights packWeights(const Convolution &conv, Span kernels, Span lanes,
                          const Hardware &hardware);

} // namespace dlac::nvdla::backend
