#include "targets/nvdla/export/registers/MemoryMap.h"

#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::exporter {

/// Offsets stay positive in a 32-bit ptrdiff_t.
constexpr int64_t kLargestRegionBytes = INT32_MAX;

MemoryMap::MemoryMap(const Loadable &loadable, const HardwareConfig &config,
                     std::vector<bool> isWritten)
    : loadable_(loadable), hasSram_(config.hasSram), isWritten_(std::move(isWritten)),
      places_(loadable.memories.size()) {
  for (const std::vector<uint16_t> &ports : {loadable.inputs(), loadable.outputs()})
    for (uint16_t memory : ports)
      placeOf(memory);
  // C has no empty arrays.
  portBytes_ = sizes_[size_t(Region::Arena)] = std::max(bytesOf(Region::Arena), memoryAlignment);
}

Place MemoryMap::placeOf(uint16_t memory, uint64_t offset) {
  if (!places_[memory])
    places_[memory] = place(memory);
  return {places_[memory]->region, uint32_t(places_[memory]->offset + offset), memory};
}

Place MemoryMap::place(uint16_t id) {
  const Memory &memory = loadable_.memories[id];
  const bool isPort = memory.flags & (Memory::Input | Memory::Output);
  const bool hasContents =
      memory.flags & Memory::Set && !memory.contents.empty() && !(memory.flags & Memory::Input);
  if (memory.domain == MemoryDomain::Sram) {
    if (!hasSram_)
      refuse("memory ", id, " is in SRAM, and the configuration has no port for it");
    if (isPort || hasContents)
      refuse("memory ", id, " is in SRAM, which the CPU cannot fill or read; put it in DRAM");
    return {Region::Sram, allocate(Region::Sram, id)};
  }
  if (hasContents)
    stored_.emplace_back(id, allocate(Region::Weights, id));
  if (hasContents && !isPort && !isWritten_[id])
    return {Region::Weights, stored_.back().second};
  const uint32_t offset = allocate(Region::Arena, id);
  if (hasContents)
    copies_.push_back({stored_.back().second, offset, uint32_t(bytesOf(Region::Arena) - offset)});
  return {Region::Arena, offset};
}

uint32_t MemoryMap::allocate(Region region, uint16_t memory) {
  const int64_t offset = bytesOf(region);
  const uint64_t size = loadable_.memories[memory].size;
  if (size > uint64_t(kLargestRegionBytes - memoryAlignment - offset))
    refuse("memory ", memory, " of ", size, " bytes takes the ",
           region == Region::Weights ? "weights" : "working memory",
           " past the 2 GiB that a register program can address");
  sizes_[size_t(region)] += roundUp(int64_t(size), memoryAlignment);
  return uint32_t(offset);
}

std::vector<uint8_t> MemoryMap::weights() const {
  std::vector<uint8_t> bytes(bytesOf(Region::Weights));
  for (const auto &[memory, offset] : stored_)
    for (const Memory::Content &content : loadable_.memories[memory].contents)
      llvm::copy(loadable_.blobs[content.blob].data.view(), &bytes[offset] + content.offset);
  return bytes;
}

} // namespace dlac::nvdla::exporter
