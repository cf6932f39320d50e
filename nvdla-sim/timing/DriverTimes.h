// When a driver without an operating system programs, enables and collects each layer. It enables
// what is due, then fills every free register group, and only then waits for an interrupt.
#pragma once

#include "nvdla-sim/timing/EngineTimes.h"

namespace dlac::nvdla::sim {

struct DrivenLayer {
  const FusedOperations *layer = nullptr;
  int64_t registerWrites = 0;
  double enabledAt = 0, collectedAt = 0;
};

/// The layers of the device, in the order in which the driver collects them.
std::vector<DrivenLayer> driveLayers(const Plan &plan, const MemoryPort &port);

} // namespace dlac::nvdla::sim
