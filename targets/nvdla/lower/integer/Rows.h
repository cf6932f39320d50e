// Statistics of the rows of an int8 tensor, and the way back from them to each element. Memory
// holds 8 bits, but a convolution's sums have 32. So a number that needs more digits is stored in
// parts, which the convolution that uses it adds up again.
#pragma once

#include "targets/nvdla/ir/sdp/Formula.h"
#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// A scale with no zero point.
QuantParams inStepsOf(double scale);
QuantParams spanning(double least, double most);

/// A lookup table for the formula, from each element of the box to a new feature.
Box lookUp(Context &context, const Box &x, StringRef name, const Formula &formula,
           const QuantParams &quantParams);

/// The first digits of the formula's result, which lies in -1..1, as features that add up to it.
std::vector<Box> digitsOf(Context &context, const Box &x, StringRef name, Formula formula,
                          int64_t count);

/// A sum of many sizes as one int8 for each of some ranges. Lane k counts it in steps of
/// step * ratio^k and saturates at 255, so one lane has all its digits. A power or a logarithm of
/// the sum is then the same table on each lane, and a weighted sum of the results.
struct SumRanges {
  static constexpr double kTop = UINT8_MAX;

  /// Powers of two, so that the SDP's multipliers hold all ranges exactly.
  double step = 1, ratio = 2;
  int64_t count = 1;

  /// Where the first range begins.
  double least() const { return step * kTop / ratio; }
};

class Rows {
public:
  /// The rows are x's axes from `axis` on. They may stay among the pixels, unless `inLanes`.
  Rows(Context &context, const Operand &x, int64_t axis, bool inLanes);

  const Box &elements() const { return elements_; }
  /// The tensor of x's shape whose elements lie as x's do.
  Operand tensorOf(const Box &box) const;
  /// The lanes that one row has. It is in these at each of its pixels.
  int64_t lanes() const { return lanes_; }
  /// One for each of a row's lanes becomes one for each lane of the feature.
  std::vector<float> forEachLane(ArrayRef<float> numbers) const;

  /// Tensors whose sum is the mean over each row's pixels of the sum of `terms`, times the factor
  /// that it returns. With `keepsDigits` there is another term for what each rounding takes.
  double averagePixels(std::vector<Box> &terms, bool keepsDigits) const;

  /// Adds up each row's lanes with these weights.
  Box gather(const Box &from, ArrayRef<float> weights, const QuantParams &quantParams) const;
  /// `offset` plus the weighted sum of the terms, in each range and in `spareLanes` more that
  /// hold 0. The terms are digits. The weights are in 0..1, or absent if all are 1.
  Box sumInRanges(ArrayRef<Box> terms, ArrayRef<float> weights, double offset,
                  const SumRanges &ranges, int64_t spareLanes = 0) const;
  /// Adds up the lanes of each row's statistic with these weights, at each element of the row.
  Box spread(const Box &statistic, const Filter &weights, SdpSteps steps,
             const QuantParams &quantParams) const;

private:
  Box addLayer(const Box &from, const Filter &weights, int64_t kernelsOfRow, SdpSteps steps,
               const QuantParams &quantParams) const;

  Context &context_;
  Ints shape_;
  Layout layout_;
  Box elements_;
  /// The rows that lie side by side in the lanes.
  int64_t groups_ = 1, lanes_ = 1;
  /// The pixels of one row.
  int64_t height_ = 1, width_ = 1;
};

/// One kernel of whole numbers up to 127, which the multipliers get as they are.
Filter wholeWeights(std::vector<float> integers);

} // namespace dlac::nvdla::backend
