// The functions that a layer can apply as it stores its results.
#pragma once

#include "ir/ops/Elementwise.h"

namespace dlac::tuned {

/// Those up to Clip are numbered as the C sources' clamps. The others are named as their functions.
enum class ActivationFn {
  None,
  Relu,
  Clip,
  LeakyRelu,
  HardSigmoid,
  HardSwish,
  Sigmoid,
  Silu,
  Tanh,
  Gelu,
  GeluTanh,
  Elu,
  Mish,
  /// Quantises to 8 bits and back: alpha is the scale, and beta the zero point as an unsigned byte.
  FakeQuantize,
};
ArrayRef<StringRef> spellings(ActivationFn);

struct FusedActivation {
  ActivationFn fn = ActivationFn::None;
  double alpha = 0;
  double beta = 0;

  explicit operator bool() const { return fn != ActivationFn::None; }
};

/// None if no layer can apply it.
FusedActivation asActivation(const UnaryOp &op);

} // namespace dlac::tuned
