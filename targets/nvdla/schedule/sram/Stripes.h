// The rows that the layers of a cascade compute in each of their turns.
#pragma once

#include "targets/nvdla/ir/Network.h"

#include <llvm/ADT/MapVector.h>

namespace dlac::nvdla::backend {

struct Stripe {
  /// Of each layer's output. Some may be empty.
  std::vector<Span> rows;
  /// Of each owner that the cascade writes, the rows that must be in memory meanwhile.
  llvm::MapVector<Feature *, Span> liveRows;
};

bool canRunInStripes(const Layer &layer);

/// Each layer advances by an even share of its rows, or further if a later layer needs that. No
/// row is computed twice.
std::vector<Stripe> divideIntoStripes(ArrayRef<Layer> layers, int64_t count);

/// Whether a stripe leaves a convolution with a tile of one pixel, whose strides the engines
/// ignore.
bool hasTileOfOnePixel(ArrayRef<Layer> layers, ArrayRef<Stripe> stripes);

} // namespace dlac::nvdla::backend
