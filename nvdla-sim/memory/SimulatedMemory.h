// A loadable's memories. One that is never written takes no space: it is read from its blobs.
#pragma once

#include "nvdla-sim/memory/Cube.h"

namespace dlac::nvdla::sim {

class SimulatedMemory {
public:
  /// Refuses memories that add up to more than maxMemoryBytes. `loadable` must outlive it.
  explicit SimulatedMemory(const Loadable &loadable);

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

  const Loadable &loadable_;
  std::vector<std::shared_ptr<uint8_t>> written_; ///< Null until the first write.
};

} // namespace dlac::nvdla::sim
