#include "nvdla-sim/memory/SimulatedMemory.h"

#include "nvdla-sim/Simulator.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {

static ArrayRef<Memory::Content> contentsOf(const Memory &memory) {
  return memory.flags & Memory::Set ? ArrayRef<Memory::Content>(memory.contents)
                                    : ArrayRef<Memory::Content>();
}

/// calloc's pages cost nothing until they are touched.
static std::shared_ptr<uint8_t> zeroedBytes(int64_t size) {
  std::shared_ptr<uint8_t> bytes(static_cast<uint8_t *>(std::calloc(size + 1, 1)), std::free);
  if (!bytes)
    refuse("the machine cannot give the simulator ", size, " more bytes");
  return bytes;
}

SimulatedMemory::SimulatedMemory(const Loadable &loadable)
    : loadable_(loadable), written_(loadable.memories.size()) {
  uint64_t total = 0;
  for (size_t id = 0; id < loadable.memories.size(); ++id) {
    // Blobs that lie on top of each other are all copied.
    uint64_t size = 0;
    for (const Memory::Content &content : contentsOf(loadable.memories[id]))
      size += loadable.blobs[content.blob].data.size();
    size = std::max(size, loadable.memories[id].size);
    if (size > maxMemoryBytes - total)
      refuse("memory ", id, " of ", size,
             " bytes takes the loadable past the simulator's limit of ", maxMemoryBytes >> 30,
             " GiB");
    total += size;
  }
}

void SimulatedMemory::copyContents(MemoryOffset start, MutableArrayRef<uint8_t> to) const {
  auto copy = [&](int64_t offset, ArrayRef<uint8_t> from) {
    const int64_t first = std::max(offset, start.offset);
    const int64_t end = std::min<int64_t>(offset + from.size(), start.offset + to.size());
    if (first < end)
      std::memcpy(&to[first - start.offset], &from[first - offset], end - first);
  };
  const Memory &memory = loadable_.memories[start.memory];
  if (written_[start.memory])
    return copy(0, {written_[start.memory].get(), memory.size});
  for (const Memory::Content &content : contentsOf(memory))
    copy(content.offset, loadable_.blobs[content.blob].data.view());
}

SharedBytes SimulatedMemory::read(MemoryOffset start, int64_t sizeBytes) const {
  const std::shared_ptr<uint8_t> &bytes = written_[start.memory];
  if (bytes && uint64_t(start.offset + sizeBytes) <= loadable_.memories[start.memory].size)
    return {{bytes.get() + start.offset, size_t(sizeBytes)}, bytes};
  return snapshot(start, sizeBytes);
}

SharedBytes SimulatedMemory::snapshot(MemoryOffset start, int64_t sizeBytes) const {
  // The last blob that reaches into the range lies on top of the others.
  for (const Memory::Content &content :
       llvm::reverse(contentsOf(loadable_.memories[start.memory]))) {
    const SharedBytes &blob = loadable_.blobs[content.blob].data;
    const int64_t first = start.offset - int64_t(content.offset), size = blob.size();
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
  const int64_t size = loadable_.memories[id].size;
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
