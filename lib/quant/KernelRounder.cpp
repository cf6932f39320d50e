// Error feedback, as in GPTQ: each weight is rounded from the value that best makes up for the
// errors before it. That needs the covariance of the inputs, taken here as the product of two:
// - between channels, a few components and an independent rest;
// - between taps, a correlation that falls by one factor with each pixel of distance.
// In that form a weight costs a few dozen operations, whatever the size of its kernel.
#include "quant/KernelRounder.h"

#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <utility>

namespace dlac::quant {
namespace {

/// Other data is never as predictable as the samples.
constexpr double kMostCorrelation = 0.97, kLeastOwnShare = 0.03, kLeastVariance = 1e-3;

float dot(const std::array<float, kComponents> &a, const std::array<float, kComponents> &b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < kComponents; ++i)
    sum += a[i] * b[i];
  return sum;
}

/// KernelRounder::dataShares() along one axis of the window.
std::vector<double> dataSharesAlong(const Node &layer, const Window &window, int64_t axis) {
  std::vector<double> shares(window.kernel[axis], 1);
  if (!layer.input()->type().isStatic() || layer.output()->size(axis + 2) == 0)
    return shares;
  const int64_t inputs = layer.input()->size(axis + 2), outputs = layer.output()->size(axis + 2);
  const auto outputsBefore = [&](int64_t distance) {
    return std::min(ceilDiv(std::max<int64_t>(distance, 0), window.strides[axis]), outputs);
  };
  for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
    const int64_t toData = window.padsBegin[axis] - tap * window.dilations[axis];
    shares[tap] = double(outputsBefore(toData + inputs) - outputsBefore(toData)) / double(outputs);
  }
  return shares;
}

} // namespace

KernelRounder::KernelRounder(const Node &layer, const WeightShape &shape,
                             const ChannelSpread &spread)
    : channels_(shape.groupChannels), taps_(shape.taps), errors_(taps_), residuals_(taps_) {
  for (int64_t index = 0; index < shape.groupChannels; ++index)
    channels_[index].index = index;
  if (const auto *conv = layer.as<ConvOp>())
    describeTaps(layer, conv->window, spread.neighbours);
  if (spread.loadings.size() == channels_.size() * kComponents)
    describeChannels(spread);
}

void KernelRounder::describeTaps(const Node &layer, const Window &window, double neighbours) {
  SmallVector<float, 3> correlations;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::vector<double> shares = dataSharesAlong(layer, window, axis);
    for (const double outer : std::exchange(dataShares_, {}))
      for (const double share : shares)
        dataShares_.push_back(outer * share);
    // A tap that mostly falls on padding neither makes an error nor makes up for one.
    const double correlation =
        std::ranges::min(shares) > 0.5 ? std::clamp(neighbours, 0.0, kMostCorrelation) : 0;
    correlations.push_back(float(std::pow(correlation, window.dilations[axis])));
  }
  if (window.rank() > 2)
    return;
  width_ = window.kernel.back();
  down_ = correlations.front();
  across_ = correlations.back();
}

void KernelRounder::describeChannels(const ChannelSpread &spread) {
  const double largest = std::ranges::max(spread.deviations);
  if (!(largest > 0))
    return;
  double meanVariance = 0;
  for (const double deviation : spread.deviations)
    meanVariance += std::pow(deviation / largest, 2) / double(channels_.size());
  for (Channel &channel : channels_) {
    const double deviation = spread.deviations[channel.index] / largest;
    for (size_t i = 0; i < kComponents; ++i)
      channel.loadings[i] =
          float(deviation * spread.loadings[channel.index * kComponents + i] / INT8_MAX);
    const double variance = deviation * deviation;
    channel.variance = float(std::max(variance - dot(channel.loadings, channel.loadings), 0.0) +
                             kLeastOwnShare * variance + kLeastVariance * meanVariance);
  }
  // The large come first, while most others are still free to make up for them.
  llvm::stable_sort(channels_, [&](const Channel &a, const Channel &b) {
    return spread.deviations[a.index] > spread.deviations[b.index];
  });

  // The inverse of I + the sum of loadings * loadings' / variance over the channels still to come,
  // kept up to date by Sherman and Morrison's formula.
  std::array<std::array<double, kComponents>, kComponents> inverse{};
  for (size_t i = 0; i < kComponents; ++i)
    inverse[i][i] = 1;
  for (Channel &channel : llvm::reverse(channels_)) {
    std::array<double, kComponents> image{};
    double divisor = channel.variance;
    for (size_t i = 0; i < kComponents; ++i) {
      for (size_t j = 0; j < kComponents; ++j)
        image[i] += inverse[i][j] * channel.loadings[j];
      divisor += image[i] * channel.loadings[i];
    }
    for (size_t i = 0; i < kComponents; ++i) {
      channel.feedback[i] = float(image[i] / divisor);
      for (size_t j = 0; j < kComponents; ++j)
        inverse[i][j] -= image[i] * image[j] / divisor;
    }
  }
}

double KernelRounder::round(ArrayRef<float> weights, float step, MutableArrayRef<int8_t> integers) {
  std::ranges::fill(errors_, Vector{});
  float variance = 0;
  for (const Channel &channel : channels_)
    for (int64_t tap = 0, column = 0; tap < taps_; ++tap) {
      const float left = column > 0 ? residuals_[tap - 1] : 0;
      const float above = tap >= width_ ? residuals_[tap - width_] : 0;
      const float corner = column > 0 && tap >= width_ ? residuals_[tap - width_ - 1] : 0;
      const float exact = weights[channel.index * taps_ + tap] / step;
      const float wanted = exact - dot(channel.feedback, errors_[tap]) - across_ * left -
                           down_ * (above - across_ * corner);
      // Adding 1.5 * 2^23 rounds it, without a call.
      const float integer = std::clamp<float>(wanted, -INT8_MAX, INT8_MAX) + 0x1.8p23F - 0x1.8p23F;
      integers[channel.index * taps_ + tap] = int8_t(integer);
#pragma omp simd
      for (size_t i = 0; i < kComponents; ++i)
        errors_[tap][i] += (integer - exact) * channel.loadings[i];
      const float residual = residuals_[tap] = integer - wanted;
      column = column + 1 == width_ ? 0 : column + 1;
      // A later tap takes back the correlated share.
      variance += channel.variance * residual * residual *
                  (column > 0 ? 1 - across_ * across_ : 1) *
                  (tap + width_ < taps_ ? 1 - down_ * down_ : 1);
    }
  for (const Vector &error : errors_)
    variance += dot(error, error) * (1 - across_ * down_);
  return double(variance) * step * step;
}

} // namespace dlac::quant
