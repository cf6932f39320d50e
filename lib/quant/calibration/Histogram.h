// The distribution of a tensor's values, and the range that int8 should cover for it.
#pragma once

#include "quant/Table.h"

#include <cmath>

namespace dlac::quant {

/// Equal bins on both sides of 0. They widen as larger values arrive, so one pass is enough.
/// Zeros, which the zero point holds exactly, are not counted, nor are infinities and NaNs.
class Histogram {
public:
  static constexpr int64_t kBinsPerSide = 2048;

  void add(ArrayRef<float> values);

  /// Of all values so far, and 0.
  Range extremes() const { return extremes_; }
  double binWidth() const { return std::ldexp(1, widthExponent_); }
  /// Each from 0 outwards.
  ArrayRef<int64_t> negatives() const {
    return ArrayRef<int64_t>(counts_).take_front(kBinsPerSide);
  }
  ArrayRef<int64_t> positives() const { return ArrayRef<int64_t>(counts_).take_back(kBinsPerSide); }

private:
  void doubleWidth();

  std::vector<int64_t> counts_ = std::vector<int64_t>(2 * kBinsPerSide);
  int widthExponent_ = -100;
  Range extremes_;
};

enum class RangeMethod { MinMax, Percentile, Entropy, LeastSquares };
ArrayRef<StringRef> spellings(RangeMethod);
/// Refuses another word.
RangeMethod parseRangeMethod(StringRef word);

struct RangeOptions {
  RangeMethod method = RangeMethod::LeastSquares;
  /// The share of the values, in percent, that Percentile keeps.
  double percentile = 99.99;
};

/// It holds 0 and lies within the extremes.
Range chooseRange(const Histogram &histogram, const RangeOptions &options);

} // namespace dlac::quant
