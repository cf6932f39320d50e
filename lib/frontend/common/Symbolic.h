// Runs the arithmetic that exporters do on shapes, where the sizes are symbolic.
#pragma once

#include "frontend/common/ImportOptions.h"

namespace dlac::importer {

/// Floats take part as exact fractions, so that floor(size * 0.5) is a size again.
struct Fraction {
  Dim numerator;
  /// Positive.
  int64_t denominator = 1;
};

/// The elements of a small tensor, in row-major order.
using Fractions = std::vector<Fraction>;

/// What is known of a value at import. Neither is set if nothing is.
struct Knowledge {
  Tensor tensor;
  std::optional<Fractions> fractions;
};

/// Whether a tensor is small enough to be a part of shape arithmetic.
bool isShapeSized(const TensorType &type);

/// What is known of the node's first result, given what is known of its operands.
Knowledge evaluateSymbolically(const Node &node, ArrayRef<Knowledge> operands,
                               const ImportOptions &options);

} // namespace dlac::importer
