// Finds the step of numbers that are whole multiples of one, as a quantised model's weights are.
#pragma once

#include "support/Error.h"

#include <optional>

namespace dlac::nvdla::backend {

struct Lattice {
  double step = 1;
  /// The extreme numbers, in steps.
  int64_t least = 0, most = 0;

  int64_t magnitude() const { return std::max(-least, most); }
  /// As they are, or negated.
  bool fitsInt8() const { return magnitude() <= -INT8_MIN && most - least <= UINT8_MAX; }
};

/// The coarsest one with at most 255 steps to either side. Nothing if all numbers are 0.
std::optional<Lattice> findLattice(ArrayRef<float> numbers);

} // namespace dlac::nvdla::backend
