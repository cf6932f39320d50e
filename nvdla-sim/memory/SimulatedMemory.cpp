#include "nvdla-sim/memory/SimulatedMemory.h"

#include "nvdla-sim/Simulator.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace dlac::nvdla::sim {

/// calloc's pages cost nothing until they are touched.
static std::shared_ptr<uint8_t> zeroedBytes(int64_t size) {
  std::shared_ptr<uint8_t> bytes(static_cast<uint8_t *>(std::calloc(size + 1, 1)), std::free);
  if (!bytes)
    refuse("the machine cannot give the simulator ", size, " more bytes");
  return bytes;
}

std::string hex(uint64_t value) {
  return "0x" + llvm::utohexstr(value, true);
}

const char *nameOf(MemoryDomain domain) {
  return domain == MemoryDomain::Dram ? "DRAM" : "SRAM";
}

SimulatedMemory::SimulatedMemory(const Loadable &loadable) {
  for (const Memory &memory : loadable.memories) {
    MemoryRegion region{int64_t(memory.size), memory.domain};
    if (memory.flags & Memory::Set)
      for (const Memory::Content &content : memory.contents)
        region.contents.push_back({int64_t(content.offset), loadable.blobs[content.blob].data});
    add(std::move(region));
  }
}

uint16_t SimulatedMemory::add(MemoryRegion region) {
  // Contents that lie on top of each other are all copied.
  uint64_t size = 0;
  for (const MemoryRegion::Content &content : region.contents)
    size += content.bytes.size();
  size = std::max<uint64_t>(size, region.size);
  if (size > maxMemoryBytes - totalBytes_)
    refuse("memory ", regions_.size(), " of ", size, " bytes takes ",
           region.busAddress ? "the memories" : "the loadable", " past the simulator's limit of ",
           maxMemoryBytes >> 30, " GiB");
  if (regions_.size() == maxListEntries)
    refuse("there are more than the simulator's limit of ", maxListEntries, " memories");
  totalBytes_ += size;
  regions_.push_back(std::move(region));
  written_.emplace_back();
  return regions_.size() - 1;
}

uint64_t SimulatedMemory::addressOf(MemoryOffset place) const {
  return regions_[place.memory].busAddress.value_or(0) + place.offset;
}

std::string SimulatedMemory::nameOf(uint16_t id) const {
  const MemoryRegion &region = regions_[id];
  if (!region.busAddress)
    return text("memory ", id);
  return text("the ", sim::nameOf(region.domain), " at ", hex(*region.busAddress));
}

std::string SimulatedMemory::nameOf(MemoryOffset place) const {
  return text("byte ", place.offset, " of ", nameOf(place.memory));
}

void SimulatedMemory::copyContents(MemoryOffset start, MutableArrayRef<uint8_t> to) const {
  auto copy = [&](int64_t offset, ArrayRef<uint8_t> from) {
    const int64_t first = std::max(offset, start.offset);
    const int64_t end = std::min<int64_t>(offset + from.size(), start.offset + to.size());
    if (first < end)
      std::memcpy(&to[first - start.offset], &from[first - offset], end - first);
  };
  const MemoryRegion &region = regions_[start.memory];
  if (written_[start.memory])
    return copy(0, {written_[start.memory].get(), size_t(region.size)});
  for (const MemoryRegion::Content &content : region.contents)
    copy(content.offset, content.bytes.view());
}

SharedBytes SimulatedMemory::read(MemoryOffset start, int64_t sizeBytes) const {
  const std::shared_ptr<uint8_t> &bytes = written_[start.memory];
  if (bytes && start.offset + sizeBytes <= regions_[start.memory].size)
    return {{bytes.get() + start.offset, size_t(sizeBytes)}, bytes};
  return snapshot(start, sizeBytes);
}

SharedBytes SimulatedMemory::snapshot(MemoryOffset start, int64_t sizeBytes) const {
  // The last blob that reaches into the range lies on top of the others.
  for (const MemoryRegion::Content &content : llvm::reverse(regions_[start.memory].contents)) {
    const SharedBytes &blob = content.bytes;
    const int64_t first = start.offset - content.offset, size = blob.size();
    if (first >= size || first + sizeBytes <= 0)
      continue;
    if (written_[start.memory] || first < 0 || first + sizeBytes > size)
      break;
    return blob.share(blob.view().slice(first, sizeBytes));
  }
  const std::shared_ptr<uint8_t> copy = zeroedBytes(sizeBytes);
  copyContents(start, {copy.get(), size_t(sizeBytes)});
  return {{copy.get(), size_t(sizeBytes)}, copy};
}

CubeData SimulatedMemory::read(const Cube &cube) const {
  return {cube, read(cube.start, cube.extent().extentBytes())};
}

std::vector<uint8_t> SimulatedMemory::gather(const DmaExtent &extent) const {
  const SharedBytes all = read(extent.start, extent.extentBytes());
  std::vector<uint8_t> runs;
  runs.reserve(extent.movedBytes());
  extent.forEachRun(
      [&](int64_t offset) { llvm::append_range(runs, all.view().slice(offset, extent.runBytes)); });
  return runs;
}

void SimulatedMemory::write(const DmaExtent &extent, ArrayRef<uint8_t> bytes) {
  assert(int64_t(bytes.size()) == extent.movedBytes());
  const uint16_t id = extent.start.memory;
  const int64_t size = regions_[id].size;
  if (!written_[id]) {
    std::shared_ptr<uint8_t> fresh = zeroedBytes(size);
    copyContents({id, 0}, {fresh.get(), size_t(size)});
    written_[id] = std::move(fresh);
  }
  const DmaExtent runs = extent.joined();
  runs.forEachRun([&](int64_t offset) {
    const int64_t first = runs.start.offset + offset, count = std::min(runs.runBytes, size - first);
    if (count > 0)
      std::memcpy(written_[id].get() + first, bytes.data(), count);
    bytes = bytes.drop_front(runs.runBytes);
  });
}

} // namespace dlac::nvdla::sim
