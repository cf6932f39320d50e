// What can be known of each value's numbers before the model runs: from constants, from what
// operators guarantee, and from Value::measured where a calibration table has filled that in.
#pragma once

#include "analysis/Measurement.h"
#include "ir/Graph.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

struct ValueRange {
  /// Holds every element that is not NaN, for any finite inputs, up to rounding.
  Interval proven = kAnyNumber;
  /// The same for data like the calibration samples. Without a table it is `proven`.
  Interval expected = kAnyNumber;
  /// The value grows as this power of the tensors that it is made of: 0 if it is bounded, 1 for an
  /// input or a layer with trained weights, 2 for their squares, infinity for their exponentials.
  double degree = 1;
  /// Every element is a whole number.
  bool isIntegral = false;
};

/// It describes the graph as it was when the analysis ran, but also answers for values added since.
/// It does not look into regions. Make a new one once values have been erased.
class ValueRanges {
public:
  explicit ValueRanges(const Graph &graph);

  ValueRange operator[](const Value *value) const;

private:
  ValueRange analyze(const Value &value) const;
  double degreeOf(const Node &node) const;
  bool isIntegral(const Node &node) const;

  mutable llvm::DenseMap<const Value *, ValueRange> ranges_;
};

/// Whether no element of a constant is negative.
bool isNonNegativeConstant(const Value &value);

} // namespace dlac
