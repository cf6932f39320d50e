// A layer's steps as one pass through the SDP in integers.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

struct IntegerStage {
  SdpStage fields;
  /// For each lane, the ALU's operand and then the multiplier's, if they are in memory.
  std::vector<int16_t> constants;
  /// The step whose tensor is the operand, if one is.
  const SdpStep *tensorStep = nullptr;
};

struct IntegerPass {
  /// X1, X2 and Y.
  std::array<IntegerStage, 3> stages;
  Converter output{.enable = 1};
  /// What 16-bit operands leave of the layer's real numbers, in steps of its result.
  double errorSteps = 0;
};

/// Nothing if one pass cannot take the steps. A convolution's weights are whole numbers already.
std::optional<IntegerPass> planIntegerPass(const Layer &layer, const Hardware &hardware);

/// Whether the pass exists, and is about as good as two would be.
bool isWorthOnePass(const Layer &layer, const Hardware &hardware);

/// Whether a Stream gives the bytes that it reads.
bool changesNothing(const Layer &layer);

/// The multiplier and the shift nearest to a ratio.
Converter converterFor(double ratio);

/// For a number within int8's range. Adding 1.5 * 2^23 rounds it, without a call.
inline int8_t nearestInt8(float number) {
  return int8_t(int32_t(number + 0x1.8p23F - 0x1.8p23F));
}

/// Fills the tables of a layer that has a LUT function, and moves it to the CDP if there is one.
void tabulate(Layer &layer, const Hardware &hardware);

} // namespace dlac::nvdla::backend
