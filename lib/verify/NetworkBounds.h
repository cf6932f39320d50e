// How far a whole network's results may be from the float model's. The bounds follow from the
// program's precision and the model's structure, and never from the data.
#pragma once

#include "compile/Compile.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

class TypicalSizes;

inline bool isNarrowFloat(const TensorType &type) {
  return isFloat(type.element) && isStorageOnly(type.element);
}

/// Relative L2 errors.
struct NetworkBound {
  /// An error up to this is accepted, whatever made it.
  double always = 0;
  /// An error up to this is accepted if it is rounding that many layers have gathered.
  double gathered = 0;
};

struct OutputCheck {
  /// For messages: "output 'y'", or "part 'scores' of output 'y'" if a part is the furthest off.
  std::string name;
  /// Infinite where the types, integers or the places of NaNs and infinities differ.
  double error = 0;
  NetworkBound bound;
  /// What differs, if no relative error tells it.
  std::string mismatch;

  bool passes() const { return error <= bound.gathered; }
  /// How it breaks the bound `most`.
  std::string describe(double most) const;
};

/// Quantised integers as f32, in steps from 0.
Tensor lessZeroPoint(const Tensor &stored, double zeroPoint);

class NetworkBounds {
public:
  /// `reference` is the graph before any pass. A `tolerance` takes the place of every bound.
  NetworkBounds(const CompiledModel &model, const Graph &reference,
                std::optional<double> tolerance = {});

  NetworkBound of(const Value &value) const;
  /// Judges the whole output, and each of its parts.
  OutputCheck check(const GraphOutput &output, const Tensor &got, const Tensor &expected,
                    TypicalSizes &typical) const;

private:
  const CompiledModel &model_;
  std::optional<double> tolerance_;
  /// The convolutions and GEMMs on the longest path to each value.
  llvm::DenseMap<const Value *, int> depths_;
};

} // namespace dlac
