// Gathers the statistics of each channel of one tensor over the samples.
#pragma once

#include "ir/Tensor.h"
#include "quant/Table.h"

#include <random>

namespace dlac::quant {

class ChannelMeter {
public:
  /// `floats` is f32 and not empty. With `correlates` it also measures how elements vary together,
  /// which the layers that read the tensor need.
  void add(const Tensor &floats, int64_t axis, bool correlates);
  /// Sets nothing if there was no sample, or the number of channels changed.
  void fill(TensorStatistics &tensor) const;

private:
  struct Channel {
    float least = INFINITY, most = -INFINITY;
    double sum = 0, squares = 0;
    /// Of the differences between neighbours in a row.
    double squaredSteps = 0;

    void add(const float *values, int64_t count);
  };

  void addSteps(const Tensor &floats);
  void keepSomePixels(const Tensor &floats, int64_t run);

  std::vector<Channel> channels_;
  double count_ = 0, stepCount_ = 0;
  bool isUneven_ = false;
  /// [pixel][channel]: an even draw from those that were offered.
  std::vector<float> pixels_;
  uint64_t offeredPixels_ = 0;
  std::minstd_rand random_;
};

} // namespace dlac::quant
