// How fast data moves between the engines and memory. Times are in cycles.
#pragma once

#include "nvdla-sim/timing/Timing.h"
#include "support/Math.h"

#include <algorithm>

namespace dlac::nvdla::sim {

/// The memory is pipelined: it takes a request every cycle, so the length of a burst costs nothing.
struct MemoryPort {
  const HardwareConfig &config;
  double latency;
  double bytesPerCycle; ///< Of reads and writes together.

  /// This being DRAM's, the port to that memory. SRAM takes a beat a cycle each way.
  MemoryPort to(MemoryDomain domain) const {
    return {config, latency,
            domain == MemoryDomain::Sram ? 2.0 * config.memoryBusBytes : bytesPerCycle};
  }

  /// Until a read's place in a queue is free for the next.
  double roundTrip() const { return latency + 14.5; }

  /// In one direction, by a DMA that can always take the data.
  double cyclesFor(double bytes) const {
    constexpr double outstandingBeats = 256;
    const double beatsPerCycle = std::min(1.0, outstandingBeats / roundTrip());
    return bytes / std::min(bytesPerCycle, beatsPerCycle * config.memoryBusBytes);
  }

  /// An SDP, PDP or CDP asks only for what its queue has room for. NVIDIA sizes the queue from the
  /// rate at which it is emptied.
  int64_t queueBytes(int emptiedPerCycle) const {
    const int bus = config.memoryBusBytes;
    return std::max(4 * bus, config.toleratedLatency * std::min(emptiedPerCycle, bus / 4));
  }
};

inline MemoryDomain domainOf(const DataCube &cube) {
  return cube.type == Location::Sram ? MemoryDomain::Sram : MemoryDomain::Dram;
}

} // namespace dlac::nvdla::sim
