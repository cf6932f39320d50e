// Whether a tensor is close enough to the expected one. docs/testing.md says which bound applies.
#pragma once

#include "ir/Tensor.h"

#include <variant>

namespace dlac {

/// ‖got − expected‖ / ‖expected‖ is at most `most`.
struct RelativeBound {
  double most = 0;
};

/// Each element is within absolute + relative * |expected|, as in ONNX's own tests.
struct ElementBound {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// No element is off by more than two steps, and nine in ten are within half a step.
struct StepBound {
  double step = 0;
};

using Bound = std::variant<RelativeBound, ElementBound, StepBound>;

struct Comparison {
  double relativeError = 0;
  /// How the bound is broken, or empty.
  std::string failure;
};

/// For tensors with equally many elements. NaNs and infinities must be in the same places, or
/// the error is infinite. Against all zeros it is the absolute error.
double relativeError(const Tensor &got, const Tensor &expected);

/// Of the outputs of two runs. It is infinite if their types differ.
double largestError(ArrayRef<Tensor> got, ArrayRef<Tensor> expected);

/// Types must be equal. So must integers, except under a StepBound.
Comparison compare(const Tensor &got, const Tensor &expected, const Bound &bound);

} // namespace dlac
