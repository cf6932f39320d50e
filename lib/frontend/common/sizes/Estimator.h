// Tells what can be known at import of the numbers that decide a size at run time.
#pragma once

#include "frontend/common/Symbolic.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::importer {

class Resolver;

/// An estimate is a Dim that may mention unknowns: symbols that no node binds, each of which stands
/// for one integer that the run computes. So it gives the number's bounds, and shows where two
/// numbers are equal or a fixed distance apart. Only an exact one may go into the graph.
class Estimator {
public:
  explicit Estimator(Resolver &resolver) : resolver_(resolver) {}

  /// One for each element of an integer tensor of a fixed shape.
  Shape estimate(const Value *value);
  /// Whether an element of a small tensor is this number in every run.
  bool isAlways(const Value *value, int64_t index, int64_t number);
  /// Says that a region's input counts from 0 up to `most`.
  void addCounter(const Value *counter, int64_t most);

  /// Says that a node has given `symbol` the value that `estimate` stands for.
  void noteRead(Dim estimate, Dim symbol);
  /// The estimate in terms of the symbols that have been read, as far as they cover it.
  Dim settle(Dim estimate) const;

  static Shape unknownsOf(Dim estimate);
  static bool isExact(Dim estimate) { return unknownsOf(estimate).empty(); }

private:
  Fractions elementsOf(const Value *value, int depth);
  Fractions follow(const Value *value, int depth);
  Dim newUnknown(int64_t least, int64_t most);

  Resolver &resolver_;
  llvm::DenseMap<const Value *, Fractions> elements_;
  /// Estimates, each with the exact size that it is.
  std::vector<std::pair<Dim, Dim>> reads_;
  int64_t unknownCount_ = 0;
};

} // namespace dlac::importer
