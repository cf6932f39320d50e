// Fixed-point arithmetic, for a target that rounds in a way of its own.
#pragma once

#include "ir/Graph.h"

namespace dlac::quant {

/// Turns each fixed-point layer from bytes to bytes into what it stands for: a float layer in NCHW
/// between a Dequantize and a Quantize, with the model's scales and integer weights.
bool expressInRealNumbers(Graph &graph);

/// The parameters of integers that fixed-point arithmetic made, and that were only moved since.
std::optional<Quantization> fixedPointParamsOf(const Value &value);

/// What expressInRealNumbers() calls the real numbers of a tensor. With four axes they are NCHW.
std::string realFormName(StringRef name);
/// The integers that those real numbers stand for, in the model's layout.
Tensor storedForm(const Tensor &real, const Quantization &params);

} // namespace dlac::quant
