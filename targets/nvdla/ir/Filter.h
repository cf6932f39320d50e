// A convolution's weights, as index tables into the model's own tensor. Folding a channel shuffle,
// a flatten or a split into the weights only rewrites the tables; the values are read once, when
// they are packed.
#pragma once

#include "ir/Tensor.h"
#include "targets/nvdla/ir/Geometry.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla::backend {

/// For each channel of a tensor, the lane of a feature that holds it.
using Lanes = std::vector<int32_t>;

Lanes identityLanes(int64_t count);

/// weight(kernel, lane, tap) is scale * values[kernel.offset + lane.offset + tap] if the kernel and
/// the lane are in one group, and 0 otherwise.
struct Filter {
  /// A kernel or an input lane. By default it is in no group, so all its weights are 0.
  struct Line {
    int64_t offset = 0;
    int32_t group = -1;
  };
  static constexpr int64_t kZeroTap = -1;

  Tensor values;
  std::vector<Line> kernels, lanes;
  /// Row by row.
  std::vector<int64_t> taps{0};
  /// One for each kernel, or none if all are 1.
  std::vector<float> scales;
  /// Each kernel gives one lane as it is.
  bool onlySelects = false;
  /// Of quantised weights, one for each kernel: its values are integers times this.
  std::vector<float> quantScales;

  /// Each of these lanes becomes the kernel that `to` gives for it; other kernels give 0.
  static Filter selecting(const Lanes &from, const Lanes &to);
  /// Dense and without values, for weights that lie in a feature.
  static Filter computed(int64_t kernels, int64_t lanes, int64_t taps);

  int64_t kernelCount() const { return int64_t(kernels.size()); }
  int64_t tapCount() const { return int64_t(taps.size()); }
  /// 0 if the kernel has none.
  float quantScale(int64_t kernel) const { return quantScales.empty() ? 0 : quantScales[kernel]; }

  /// The weights of one kernel as [tap][lane]. Lanes past the last one get 0.
  void gather(int64_t kernel, Span someLanes, float *weights) const;
  /// Calls `visit(kernel, weights)` with the weights of each kernel that are not 0.
  void forEachKernel(llvm::function_ref<void(int64_t, ArrayRef<float>)> visit) const;
  /// These kernels, with values of their own as [kernel][tap][lane].
  Filter copyOf(Span someKernels) const;
};

struct WeightStatistics {
  /// Infinite or NaN if a value is.
  float largestMagnitude = 0;
  double nonZeroShare = 1;
};

WeightStatistics measureWeights(ArrayRef<float> values);

/// Which input lanes each range of a filter's kernels reads.
class Connectivity {
public:
  explicit Connectivity(const Filter &filter);

  /// Never empty. It starts at a multiple of `atomLanes`.
  Span lanesOf(Span kernels, int64_t atomLanes) const;
  /// The pairs of a kernel and a lane that are in one group.
  int64_t connections(Span kernels) const;

private:
  struct Extent {
    int64_t first = INT64_MAX, last = 0, count = 0;
  };
  std::vector<Extent> byKernel_;
};

} // namespace dlac::nvdla::backend
