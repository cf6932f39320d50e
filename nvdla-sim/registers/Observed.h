// What a driver, or one thread of a trace, is certain of because it has done it or seen it.
#pragma once

#include "nvdla-sim/plan/EngineClocks.h"
#include "nvdla-sim/registers/RegisterTable.h"

namespace dlac::nvdla::sim {

struct Observed {
  Clock clock;
  /// By block: how many operations have been enabled, and how many its own status showed as done.
  std::array<int32_t, blockCount> enabled{}, finished{};
  bool isBufferFlushed = false;

  void join(const Observed &other) {
    clock.join(other.clock);
    for (int block = 0; block < blockCount; ++block) {
      enabled[block] = std::max(enabled[block], other.enabled[block]);
      finished[block] = std::max(finished[block], other.finished[block]);
    }
    isBufferFlushed |= other.isBufferFlushed;
  }
};

} // namespace dlac::nvdla::sim
