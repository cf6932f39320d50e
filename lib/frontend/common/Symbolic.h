// Runs the arithmetic that exporters do on shapes, where the sizes are symbolic.
#pragma once

#include "frontend/common/ImportOptions.h"

namespace dlac::importer {

/// Floats take part as exact fractions, so that floor(size * 0.5) is a size again.
struct Fraction {
  Dim numerator;
  /// Positive, or 0 for a number that is not known.
  int64_t denominator = 1;

  bool isKnown() const { return denominator != 0; }
};

inline const Fraction kUnknownFraction{0, 0};

/// The elements of a small tensor, in row-major order.
using Fractions = std::vector<Fraction>;

/// What is known of a value at import. Neither is set if nothing is.
struct Knowledge {
  Tensor tensor;
  std::optional<Fractions> fractions;
};

/// Whether a tensor is small enough to be a part of shape arithmetic.
bool isShapeSized(const TensorType &type);

/// Whether the node takes and gives only such tensors, and evaluateFractions() may follow it.
bool isShapeArithmetic(const Node &node);

/// These two give the elements of a shape-sized tensor, of which some may be unknown.
std::optional<Fractions> fractionsOf(const Knowledge &known);
std::optional<Fractions> evaluateFractions(const Node &node, ArrayRef<Knowledge> known,
                                           const ImportOptions &options);

/// What is known of all of the node's first result, given what is known of its operands.
Knowledge evaluateSymbolically(const Node &node, ArrayRef<Knowledge> operands,
                               const ImportOptions &options);

} // namespace dlac::importer
