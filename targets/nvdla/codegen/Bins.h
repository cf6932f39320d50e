// Packs blocks of bytes into memories that waste little of the powers of two that they are given.
#pragma once

#include "support/Error.h"

#include <vector>

namespace dlac::nvdla::backend {

struct Bins {
  struct Place {
    size_t bin = 0;
    int64_t offsetBytes = 0;
  };
  /// One for each block.
  std::vector<Place> places;
  std::vector<int64_t> sizeBytes;
};

/// No bin is larger than the driver's largest memory, unless one block is.
Bins packIntoBins(ArrayRef<int64_t> blockBytes, int64_t alignmentBytes);

} // namespace dlac::nvdla::backend
