// Real numbers that are stored as integers.
#pragma once

#include "ir/Tensor.h"

namespace dlac {

/// The quantisation parameters of a whole tensor: real = scale * (stored - zeroPoint).
struct Quantization {
  ElementType storage = ElementType::I8;
  float scale = 1;
  int32_t zeroPoint = 0;

  /// The real values of the least and the greatest stored integer.
  double least() const;
  double most() const;

  bool operator==(const Quantization &) const = default;
};

/// real = scales * (integers - zeroPoints). The scales are f32, and the zero points have the
/// integers' type. Both have the integers' rank, and are broadcast.
struct QuantizedTensor {
  Tensor integers, scales, zeroPoints;

  /// In f32, as DequantizeOp computes it. Refuses parameters that do not fit the integers.
  Tensor dequantized() const;
};

} // namespace dlac
