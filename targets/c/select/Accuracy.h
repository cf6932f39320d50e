// How freely a convolution or a GEMM may depart from its defining sum.
#pragma once

#include "analysis/Demands.h"

#include <cmath>

namespace dlac::tuned {

struct Accuracy {
  bool allowsWinograd = true;
  /// Whether errors count beside 1, however large the results are.
  bool isBounded = false;
  /// The direct kernels start their sums from the bias. A larger one than this is added after them.
  double largestEarlyBias = INFINITY;
};

/// For a ConvOp, a ConvTransposeOp or a MatMulOp, after markQuantization.
Accuracy accuracyOf(const Node &layer, const Demands &demands);

} // namespace dlac::tuned
