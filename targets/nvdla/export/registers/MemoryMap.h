// Gathers a loadable's memories into the few regions that a program without an allocator has.
#pragma once

#include "loadable/Config.h"
#include "loadable/Loadable.h"

#include <optional>

namespace dlac::nvdla::exporter {

/// The weights are never written. The arena holds the ports and all else in DRAM.
enum class Region : uint8_t { Weights, Arena, Sram };
inline constexpr int regionCount = 3;

/// Of each region and each memory in it: what the programming guide asks for weights.
inline constexpr int64_t memoryAlignment = 256;

struct Place {
  Region region = Region::Weights;
  uint32_t offset = 0;
  uint16_t memory = 0; ///< The loadable's.
};

/// A memory that starts with contents and is then overwritten, so that each run restores it.
struct InitialCopy {
  uint32_t weightOffset = 0, arenaOffset = 0, bytes = 0;
};

class MemoryMap {
public:
  /// `isWritten` says for each memory whether an operation writes it.
  MemoryMap(const Loadable &loadable, const HardwareConfig &config, std::vector<bool> isWritten);

  /// A memory gets its place when it is first asked for, so descriptors take none.
  Place placeOf(uint16_t memory, uint64_t offset = 0);
  /// Of a memory that has its place, as each input and output has.
  uint32_t startOf(uint16_t memory) const { return places_[memory]->offset; }
  /// The inputs and outputs are the first bytes of the arena.
  int64_t portBytes() const { return portBytes_; }

  int64_t bytesOf(Region region) const { return sizes_[size_t(region)]; }
  ArrayRef<InitialCopy> initialCopies() const { return copies_; }
  /// The first `memoryAlignment` bytes are zeros, and free for a header.
  std::vector<uint8_t> weights() const;

private:
  uint32_t allocate(Region region, uint16_t memory);
  Place place(uint16_t id);

  const Loadable &loadable_;
  bool hasSram_;
  int64_t portBytes_ = 0;
  std::vector<bool> isWritten_;
  std::vector<std::optional<Place>> places_;
  std::array<int64_t, regionCount> sizes_{memoryAlignment, 0, 0};
  /// Memories with contents, and their offsets in the weights.
  std::vector<std::pair<uint16_t, uint32_t>> stored_;
  std::vector<InitialCopy> copies_;
};

} // namespace dlac::nvdla::exporter
