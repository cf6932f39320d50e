// The cost model: a chain of fused operations takes a fixed start-up, and then as long as its
// slowest engine or its memory traffic.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// What follows a layer's head, for each atom.
struct TailCost {
  TailCost(const Layer &layer, const Hardware &hardware);

  /// Of the steps, the pooling and the store, given the atoms before and after pooling.
  Work work(int64_t middleAtoms, int64_t outputAtoms) const;

  double cyclesPerAtom = 0;
  int64_t atomBytes = 0, operandBytesPerAtom = 0;
};

/// A convolution must have its plan. The runtime's tasks count as 0.
int64_t estimateCycles(const Layer &layer, const Hardware &hardware);

} // namespace dlac::nvdla::backend
