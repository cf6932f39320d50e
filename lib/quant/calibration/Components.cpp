// Subspace iteration. The components need not be exact: whichever orthonormal series over the
// pixels come out, they explain a part of the covariance, and never more than there is.
#include "quant/calibration/Components.h"

#include <random>

namespace dlac::quant {
namespace {

using Series = std::vector<double>;

double dot(const Series &a, const Series &b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t i = 0; i < a.size(); ++i)
    sum += a[i] * b[i];
  return sum;
}

void addMultiple(Series &to, double factor, const Series &from) {
#pragma omp simd
  for (size_t i = 0; i < to.size(); ++i)
    to[i] += factor * from[i];
}

/// One that lies in the span of those before it becomes 0.
void orthonormalize(std::vector<Series> &all) {
  for (auto series = all.begin(); series != all.end(); ++series) {
    const double before = dot(*series, *series);
    for (auto earlier = all.begin(); earlier != series; ++earlier)
      addMultiple(*series, -dot(*series, *earlier), *earlier);
    const double after = dot(*series, *series);
    for (double &number : *series)
      number = after > 1e-20 * before ? number / std::sqrt(after) : 0;
  }
}

} // namespace

std::vector<int8_t> principalLoadings(ArrayRef<float> pixels, size_t channels) {
  constexpr int kIterations = 2;
  const size_t count = pixels.size() / channels;
  if (channels < 2 || count < 2 * kComponents)
    return {};
  std::vector<Series> centred(channels, Series(count));
  const Series ones(count, 1);
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t pixel = 0; pixel < count; ++pixel)
      centred[channel][pixel] = pixels[pixel * channels + channel];
    addMultiple(centred[channel], -dot(centred[channel], ones) / double(count), ones);
  }

  std::minstd_rand random;
  std::vector<Series> components(kComponents, Series(count));
  for (Series &component : components)
    std::ranges::generate(component, [&] { return double(random() % 1023) - 511; });
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::vector<Series> next(kComponents, Series(count));
    for (const Series &channel : centred)
      for (size_t index = 0; index < kComponents; ++index)
        addMultiple(next[index], dot(channel, components[index]), channel);
    orthonormalize(components = std::move(next));
  }

  std::vector<int8_t> loadings;
  for (const Series &channel : centred) {
    const double norm = std::sqrt(dot(channel, channel));
    for (const Series &component : components)
      loadings.push_back(
          int8_t(norm > 0 ? std::lround(INT8_MAX * dot(channel, component) / norm) : 0));
  }
  return loadings;
}

} // namespace dlac::quant
