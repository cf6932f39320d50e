// Walks a task's dependency graph as NVIDIA's firmware does. It finds one order in which the
// operations can run, and what the graph guarantees of their order at any other speed.
#pragma once

#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {

/// For each queue, how many of its operations are certain to have finished.
struct Clock : std::array<int32_t, queueCount> {
  Clock() { fill(0); }

  void join(const Clock &other) {
    for (int queue = 0; queue < queueCount; ++queue)
      (*this)[queue] = std::max((*this)[queue], other[queue]);
  }
};

struct ScheduledOperation {
  size_t index = 0;
  int32_t queuePosition = 0;
  Clock beforeReads, beforeWrites;
};

/// Operations that feed each other on the fly, upstream first.
using FusedChain = SmallVector<ScheduledOperation, 3>;

/// Refuses a deadlock and a graph that the firmware cannot walk. `labels` name the operations.
std::vector<FusedChain> schedule(const DlaProgram &program, ArrayRef<std::string> labels,
                                 std::vector<std::string> &warnings);

} // namespace dlac::nvdla::sim
