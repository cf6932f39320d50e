// Rounds a kernel's weights so that their errors cancel on data like the samples.
#pragma once

#include "ir/ops/Window.h"
#include "quant/Layers.h"

#include <array>

namespace dlac::quant {

class KernelRounder {
public:
  /// `spread` is of the layer's operand. If it is empty, each weight goes to its nearest integer.
  KernelRounder(const Node &layer, const WeightShape &shape, const ChannelSpread &spread);

  /// Both lists are [channel of the group][tap]. Returns the variance of the result's error.
  double round(ArrayRef<float> weights, float step, MutableArrayRef<int8_t> integers);

  /// For each tap, the share of the result's elements for which it falls on data, not on padding.
  ArrayRef<double> dataShares() const { return dataShares_; }

private:
  using Vector = std::array<float, kComponents>;
  struct Channel {
    int64_t index = 0;
    /// Of what the components do not explain.
    float variance = 1;
    /// What an error in its weight adds to each component, and how much of each its weight undoes.
    Vector loadings{}, feedback{};
  };

  void describeTaps(const Node &layer, const Window &window, double neighbours);
  void describeChannels(const ChannelSpread &spread);

  /// In the order of rounding.
  std::vector<Channel> channels_;
  int64_t taps_, width_ = 1;
  std::vector<double> dataShares_{1};
  /// The correlation between the inputs of neighbouring taps.
  float down_ = 0, across_ = 0;
  /// For each tap: the error so far in each component, and what its last rounding left.
  std::vector<Vector> errors_;
  std::vector<float> residuals_;
};

} // namespace dlac::quant
