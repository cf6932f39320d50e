// What the numbers in an input's or an output's buffer stand for.
#pragma once

#include <cstdint>
#include <vector>

namespace dlac::nvdla {

/// real = stored * scale + offset. With the elements in some order, each `stride` in a row share a
/// scale and an offset, and the lists repeat. Without any, the stored numbers are the real ones.
struct PortScale {
  int64_t stride = 1;
  /// Equally many.
  std::vector<double> scales, offsets;

  explicit operator bool() const { return !scales.empty(); }
  std::size_t indexOf(int64_t element) const {
    return std::size_t(element / stride) % scales.size();
  }
  double real(int64_t element, double stored) const {
    return *this ? stored * scales[indexOf(element)] + offsets[indexOf(element)] : stored;
  }
  double stored(int64_t element, double real) const {
    return *this ? (real - offsets[indexOf(element)]) / scales[indexOf(element)] : real;
  }

  /// The same with the longest stride and the shortest lists.
  PortScale shortened() const;
};

} // namespace dlac::nvdla
