// How many registers a driver writes if it leaves out those that would not change.
#pragma once

#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {

/// The blocks that have register groups and an enable bit of their own.
int blockCount(const PlannedOperation &operation);

/// Follows what one engine's two register groups and its LUT hold.
class RegisterCounts {
public:
  /// Whether the operation brings another LUT. That can only be loaded into an idle engine.
  bool changesLut(const PlannedOperation &operation) const;
  /// Gives the writes that program the engine's next operation, without pointers and enables.
  int64_t program(const PlannedOperation &operation);

private:
  std::array<std::vector<size_t>, 2> groups_;
  size_t next_ = 0, lut_ = 0;
};

} // namespace dlac::nvdla::sim
