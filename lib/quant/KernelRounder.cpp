// Error feedback, as in GPTQ: each weight is rounded from the value that best makes up for the
// errors before it. That needs the covariance of the inputs, taken here as the product of two:
// - between channels, a few components and an independent rest;
// - between taps, a correlation that falls by one factor with each pixel of distance.
// In that form a weight costs a few dozen operations, whatever the size of its kernel.
#include "quant/KernelRounder.h"

#include "ir/ops/Window.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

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

} // namespace

KernelRounder::KernelRounder(const Node &layer, const WeightShape &shape,
                             const ChannelSpread &spread)
    : channels_(shape.groupChannels), taps_(shape.taps), errors_(taps_), residuals_(taps_) {
  for (int64_t index = 0; index < shape.groupChannels; ++index)
    channels_[index].index = index;
  if (const auto *conv = layer.as<ConvOp>(); conv && conv->window.rank() <= 2) {
    const double correlation = std::clamp<double>(spread.neighbours, 0, kMostCorrelation);
    width_ = conv->window.kernel.back();
    down_ = float(std::pow(correlation, conv->window.dilations.front()));
    across_ = float(std::pow(correlation, conv->window.dilations.back()));
  }
  if (spread.loadings.size() == channels_.size() * kComponents)
    describeChannels(spread);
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
