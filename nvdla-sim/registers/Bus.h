// The memories that the two ports reach, by address.
#pragma once

#include "nvdla-sim/memory/SimulatedMemory.h"

#include <map>

namespace dlac::nvdla::sim {

struct BusRange {
  MemoryDomain domain = MemoryDomain::Dram;
  uint64_t address = 0, sizeBytes = 0;
};

class Bus {
public:
  SimulatedMemory &memory() { return memory_; }

  /// Refuses a range that is empty, wraps around or overlaps another of its port.
  void map(const BusRange &range);
  std::optional<MemoryOffset> find(MemoryDomain domain, uint64_t address) const;
  /// Refuses a range that no single memory holds.
  DmaExtent extentOf(const BusRange &range) const;

private:
  SimulatedMemory memory_;
  std::map<std::pair<MemoryDomain, uint64_t>, uint16_t> byLastAddress_;
};

} // namespace dlac::nvdla::sim
