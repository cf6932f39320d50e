// The memories of a loadable, or those on a bus. One that is never written takes no space: it is
// read from its contents.
#pragma once

#include "nvdla-sim/memory/Cube.h"

#include <optional>

namespace dlac::nvdla::sim {

struct MemoryRegion {
  struct Content {
    int64_t offset = 0;
    SharedBytes bytes;
  };

  int64_t size = 0;
  MemoryDomain domain = MemoryDomain::Dram;
  std::optional<uint64_t> busAddress; ///< A loadable's memories have none.
  std::vector<Content> contents;      ///< Later ones lie on top.
};

class SimulatedMemory {
public:
  SimulatedMemory() = default;
  explicit SimulatedMemory(const Loadable &loadable);

  /// Refuses memories that add up to more than maxMemoryBytes.
  uint16_t add(MemoryRegion region);
  const MemoryRegion &region(uint16_t id) const { return regions_[id]; }

  /// The address on the bus; in a loadable, whose memories are aligned, the offset.
  uint64_t addressOf(MemoryOffset place) const;
  /// For messages: "memory 3" or "the DRAM at 0x80000000", and "byte 64 of" that.
  std::string nameOf(uint16_t id) const;
  std::string nameOf(MemoryOffset place) const;

  /// Later writes may or may not show in the result. Bytes never written, and any past the
  /// memory's end, are 0.
  SharedBytes read(MemoryOffset start, int64_t sizeBytes) const;
  CubeData read(const Cube &cube) const;
  /// As `read`, but later writes never show.
  SharedBytes snapshot(MemoryOffset start, int64_t sizeBytes) const;
  /// The extent's runs, one after another.
  std::vector<uint8_t> gather(const DmaExtent &extent) const;

  /// The inverse of `gather`. What falls past the memory's end is dropped.
  void write(const DmaExtent &extent, ArrayRef<uint8_t> bytes);

private:
  void copyContents(MemoryOffset start, MutableArrayRef<uint8_t> to) const;

  std::vector<MemoryRegion> regions_;
  std::vector<std::shared_ptr<uint8_t>> written_; ///< Null until the first write.
  uint64_t totalBytes_ = 0;
};

/// With 0x, as addresses and register values are written.
std::string hex(uint64_t value);
const char *nameOf(MemoryDomain domain);

} // namespace dlac::nvdla::sim
