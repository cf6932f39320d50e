// Integer weights, and the activations that a dynamic-range model quantises for them as it runs.
#pragma once

#include "frontend/tflite/graph/OperatorImport.h"

namespace dlac::importer::tflite {

struct IntegerWeights {
  /// i8, in the file's shape.
  Value *integers = nullptr;
  /// Of the first channel.
  Encoding encoding;
  /// One, or one for each channel.
  std::vector<float> scales;

  /// What takes sums of products from the input's scale to the output's.
  std::vector<double> factors(const Encoding &input, const Encoding &output) const;
  Value *scaleVector(Emitter &e) const;
};

/// The scales of a tensor that may have one for each index of the axis.
std::vector<float> channelScales(const Operand &tensor, int64_t channelAxis);

/// Narrower integers are widened, and u8 is moved to i8 with its zero point.
IntegerWeights integerWeights(Emitter &e, const Operand &weights, int64_t channelAxis);
/// For a dynamic-range layer, which takes the bytes as signed and reads no zero point.
IntegerWeights hybridWeights(Emitter &e, const Operand &weights, int64_t channelAxis);

struct DynamicallyQuantized {
  /// Less their zero point: i8, or i16 if asymmetric.
  Value *integers;
  /// With size 1 along the axes that share a scale.
  Value *scales;
};

/// Gives the elements of x that agree in the axes before `firstAxis` a scale from their extremes.
DynamicallyQuantized quantizeDynamically(Emitter &e, Value *x, int64_t firstAxis, bool asymmetric);

/// x: f32[..., K] times the transpose of weights [..., N, K] that are floats or integers, plus a
/// bias that may be null.
Value *linear(Emitter &e, Value *x, const Operand &weights, Value *bias, bool asymmetric);

/// The real values of a tensor that may hold integers.
Value *dequantized(Emitter &e, const Operand &x);

/// The scales of a tensor, and its zero points in a type, shaped to be broadcast.
std::pair<Value *, Value *> parametersOf(Emitter &e, const Operand &x, ElementType element);

} // namespace dlac::importer::tflite
