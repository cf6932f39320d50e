#include "quant/calibration/Meter.h"

#include "quant/Table.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::quant {
namespace {

/// A longer axis is no list of channels or columns.
constexpr int64_t kLongestAxis = 4096;

/// As a table can hold it: just 0 if no element was finite.
Interval storable(Interval extremes) {
  // Rounded to f32 and printed, it must still be within the limit.
  constexpr double kMost = 0.99 * kLargestMagnitude;
  return extremes.least <= extremes.most ? clamped(extremes, {-kMost, kMost}) : Interval{};
}

} // namespace

void Meter::add(const Tensor &floats, bool measuresAxes) {
  const float *data = floats.data<float>().data();
  float least = INFINITY, most = -INFINITY;
  double squares = 0;
  int64_t nans = 0, finites = 0;
#pragma omp simd reduction(min : least) reduction(max : most) reduction(+ : squares, nans, finites)
  for (int64_t i = 0; i < floats.elementCount(); ++i) {
    const bool isFinite = std::isfinite(data[i]);
    least = std::min(least, isFinite ? data[i] : INFINITY);
    most = std::max(most, isFinite ? data[i] : -INFINITY);
    squares += isFinite ? double(data[i]) * data[i] : 0;
    nans += std::isnan(data[i]);
    finites += isFinite;
  }
  seen_.extremes = hull(seen_.extremes, {least, most});
  seen_.heldNan |= nans > 0;
  seen_.heldInfinity |= nans + finites < floats.elementCount();
  squares_ += squares;
  count_ += double(finites);
  if (measuresAxes)
    addAxes(floats);
}

void Meter::addAxes(const Tensor &floats) {
  const int64_t last = floats.rank() - 1;
  for (int64_t axis = 0; isFirst_ && axis <= last; ++axis)
    if ((axis == 1 || axis == last) && floats.size(axis) <= kLongestAxis)
      seen_.axes.push_back({axis, std::vector<float>(floats.size(axis), INFINITY),
                            std::vector<float>(floats.size(axis), -INFINITY)});
  isFirst_ = false;
  std::erase_if(seen_.axes, [&](const AxisExtremes &along) {
    return along.axis > last || floats.size(along.axis) != int64_t(along.least.size());
  });
  const ArrayRef<float> data = floats.data<float>();
  for (AxisExtremes &along : seen_.axes) {
    const auto run = size_t(rowMajorStrides(floats.sizes())[along.axis]);
    for (size_t i = 0; i < data.size(); ++i)
      if (const size_t index = i / run % along.least.size(); std::isfinite(data[i])) {
        along.least[index] = std::min(along.least[index], data[i]);
        along.most[index] = std::max(along.most[index], data[i]);
      }
  }
}

Measurement Meter::measurement() const {
  Measurement result = seen_;
  result.extremes = storable(result.extremes);
  result.rms = std::min(std::sqrt(squares_ / std::max(count_, 1.0)), result.extremes.magnitude());
  for (AxisExtremes &along : result.axes)
    for (auto [least, most] : llvm::zip(along.least, along.most)) {
      const Interval extremes = storable({least, most});
      least = float(extremes.least);
      most = float(extremes.most);
    }
  return result;
}

} // namespace dlac::quant
