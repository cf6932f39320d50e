// When the engines finish the layers that the driver gives them.
#pragma once

#include "nvdla-sim/plan/Plan.h"
#include "nvdla-sim/timing/ConvPipeline.h"

namespace dlac::nvdla::sim {

inline Engine engineOf(const PlannedOperation &operation) {
  return Engine(operation.job.index());
}

/// What the operation takes if it never waits.
int64_t engineCycles(const PlannedOperation &operation, const HardwareConfig &config);
int64_t movedBytes(const FusedOperations &layer, MemoryDomain domain);

class EngineTimes {
public:
  explicit EngineTimes(const MemoryPort &port) : port_(port), convolutions_(port) {}

  /// Each engine's layers must come in their order. Gives the time of the last interrupt.
  double run(const FusedOperations &layer, double enabledAt);

private:
  const MemoryPort &port_;
  ConvPipeline convolutions_;
  std::array<double, engineCount> freeAt_{};
  /// By domain.
  std::array<double, 2> portFreeAt_{};
};

} // namespace dlac::nvdla::sim
