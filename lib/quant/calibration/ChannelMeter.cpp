#include "quant/calibration/ChannelMeter.h"

#include "quant/calibration/Components.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::quant {
namespace {

constexpr size_t kKeptPixels = 512;
constexpr int64_t kOfferedPixels = 128;

float finiteOrZero(float number) {
  return std::isfinite(number) ? number : 0;
}

/// Rounded and printed, it must still be within a table's limit.
float forTable(double number) {
  return float(std::clamp(number, -0.99 * kLargestMagnitude, 0.99 * kLargestMagnitude));
}

} // namespace

void ChannelMeter::Channel::add(const float *values, int64_t count) {
  float low = least, high = most;
  double total = 0, totalSquares = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : total, totalSquares)
  for (int64_t i = 0; i < count; ++i) {
    const float value = finiteOrZero(values[i]);
    low = std::min(low, value);
    high = std::max(high, value);
    total += value;
    totalSquares += double(value) * value;
  }
  least = low;
  most = high;
  sum += total;
  squares += totalSquares;
}

void ChannelMeter::add(const Tensor &floats, int64_t axis, bool correlates) {
  const int64_t channels = floats.size(axis), run = rowMajorStrides(floats.sizes())[axis];
  if (channels_.empty())
    channels_.resize(channels);
  if ((isUneven_ |= int64_t(channels_.size()) != channels))
    return;
  const ArrayRef<float> data = floats.data<float>();
  for (const float *next = data.begin(); next != data.end();)
    for (Channel &channel : channels_)
      channel.add(std::exchange(next, next + run), run);
  count_ += double(floats.elementCount()) / double(channels);
  if (correlates && axis == 1 && floats.rank() > 2)
    addSteps(floats);
  if (correlates)
    keepSomePixels(floats, run);
}

void ChannelMeter::addSteps(const Tensor &floats) {
  const int64_t width = floats.sizes().back(), run = rowMajorStrides(floats.sizes())[1];
  for (int64_t start = 0; start < floats.elementCount(); start += width) {
    const float *row = floats.data<float>().data() + start;
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 1; i < width; ++i)
      squares += (row[i] - row[i - 1]) * (row[i] - row[i - 1]);
    channels_[start / run % channels_.size()].squaredSteps += finiteOrZero(squares);
  }
  stepCount_ += double(floats.elementCount()) / double(floats.size(1) * width) * double(width - 1);
}

void ChannelMeter::keepSomePixels(const Tensor &floats, int64_t run) {
  const auto channels = int64_t(channels_.size()), pixels = floats.elementCount() / channels;
  for (int64_t offer = 0; offer < std::min(pixels, kOfferedPixels); ++offer) {
    const int64_t pixel = pixels > kOfferedPixels ? int64_t(random_() % pixels) : offer;
    const size_t slot =
        ++offeredPixels_ <= kKeptPixels ? offeredPixels_ - 1 : random_() % offeredPixels_;
    if (slot >= kKeptPixels)
      continue;
    pixels_.resize(std::max(pixels_.size(), (slot + 1) * channels));
    const float *first = floats.data<float>().data() + pixel / run * run * channels + pixel % run;
    for (int64_t channel = 0; channel < channels; ++channel)
      pixels_[slot * channels + channel] = finiteOrZero(first[channel * run]);
  }
}

void ChannelMeter::fill(TensorStatistics &tensor) const {
  if (channels_.empty() || isUneven_)
    return;
  ChannelSpread &spread = tensor.spread;
  double correlations = 0, varying = 0;
  for (const Channel &channel : channels_) {
    const double mean = channel.sum / count_;
    const double variance = std::max(channel.squares / count_ - mean * mean, 0.0);
    tensor.channelMagnitudes.push_back(forTable(std::max(-channel.least, channel.most)));
    tensor.channelMeans.push_back(forTable(mean));
    spread.least.push_back(forTable(channel.least));
    spread.most.push_back(forTable(channel.most));
    spread.deviations.push_back(forTable(std::sqrt(variance)));
    if (variance > 0 && stepCount_ > 0) {
      correlations += std::max(1 - channel.squaredSteps / stepCount_ / (2 * variance), -1.0);
      ++varying;
    }
  }
  spread.neighbours = float(correlations / std::max(varying, 1.0));
  spread.loadings = principalLoadings(pixels_, channels_.size());
}

} // namespace dlac::quant
