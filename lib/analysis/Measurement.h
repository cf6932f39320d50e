// What calibration saw of one tensor.
#pragma once

#include "analysis/Interval.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dlac {

/// The finite extremes at each index of one axis.
struct AxisExtremes {
  int64_t axis = 0;
  std::vector<float> least, most;

  bool operator==(const AxisExtremes &) const = default;
};

/// A tensor of the model that the compiler holds with its channels magnified, and in another order.
struct Original {
  std::string name;
  int64_t axis = 0;
  /// For each of its channels: where it is now, and what it is divided by to get the model's.
  std::vector<int64_t> positions;
  std::vector<double> factors;

  bool operator==(const Original &) const = default;
};

struct Measurement {
  /// Of the finite elements.
  Interval extremes;
  /// Their root mean square. A table that lacks it has only ranges: it says nothing of what
  /// follows.
  std::optional<double> rms;
  bool heldNan = false, heldInfinity = false;
  /// Rounding it to fp16's 11 bits spoils an output, whatever its scale.
  bool needsFp32 = false;
  /// For an input of the model: along axis 1 and along the last one.
  std::vector<AxisExtremes> axes;
  /// What calibration really saw, if these numbers were worked out from that.
  std::optional<Original> original;
  /// Of a norm's result: the extremes of the means that it took off.
  std::optional<Interval> meansTakenOff;

  bool operator==(const Measurement &) const = default;
};

} // namespace dlac
