// Gathers the Measurement of one tensor over the samples.
#pragma once

#include "analysis/Measurement.h"
#include "ir/Tensor.h"

namespace dlac::quant {

class Meter {
public:
  /// `floats` is f32.
  void add(const Tensor &floats, bool measuresAxes);
  Measurement measurement() const;

private:
  void addAxes(const Tensor &floats);

  Measurement seen_{{INFINITY, -INFINITY}};
  double squares_ = 0, count_ = 0;
  bool isFirst_ = true;
};

} // namespace dlac::quant
