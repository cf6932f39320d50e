#include "quant/calibration/Histogram.h"

#include <algorithm>

namespace dlac::quant {

void Histogram::doubleWidth() {
  ++widthExponent_;
  for (int64_t *side : {counts_.data(), counts_.data() + kBinsPerSide}) {
    for (int64_t bin = 0; bin < kBinsPerSide / 2; ++bin)
      side[bin] = side[2 * bin] + side[2 * bin + 1];
    std::fill_n(side + kBinsPerSide / 2, kBinsPerSide / 2, 0);
  }
}

void Histogram::add(ArrayRef<float> values) {
  auto least = float(extremes_.least), most = float(extremes_.most);
  const float *data = values.data();
#pragma omp simd reduction(min : least) reduction(max : most)
  for (size_t i = 0; i < values.size(); ++i) {
    const float value = std::isfinite(data[i]) ? data[i] : 0;
    least = std::min(least, value);
    most = std::max(most, value);
  }
  extremes_ = {least, most};
  while (std::max(-least, most) >= binWidth() * kBinsPerSide)
    doubleWidth();

  const auto binsPerUnit = float(1 / binWidth());
  for (const float value : values)
    if (std::isfinite(value))
      counts_[(value > 0) * kBinsPerSide + int64_t(std::abs(value) * binsPerUnit)] += value != 0;
}

} // namespace dlac::quant
