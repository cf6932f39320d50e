// What NVIDIA's runtime and Linux driver cannot load, whatever the hardware.
#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {
namespace {

/// The usual limit of 1024, less the three standard streams and the device.
constexpr size_t maxOpenMemories = 1020;
constexpr uint64_t poolBytes = 1 << 30, pageBytes = 4096;

void checkIds(const Loadable &loadable, std::vector<std::string> &warnings) {
  for (size_t task = 0; task < loadable.tasks.size(); ++task)
    for (uint16_t id : loadable.tasks[task].addresses) {
      const uint16_t memory = loadable.addresses[id].memory;
      if (id <= INT16_MAX && memory <= INT16_MAX)
        continue;
      warnings.push_back(text("task ", task, " names address ", id, " in memory ", memory,
                              ", and the runtime takes an id above ", INT16_MAX, " as negative"));
      return;
    }
}

} // namespace

void checkDriverLimits(const Loadable &loadable, std::vector<std::string> &warnings) {
  checkIds(loadable, warnings);
  size_t count = 0;
  uint64_t taken = 0;
  for (size_t id = 0; id < loadable.memories.size(); ++id) {
    const Memory &memory = loadable.memories[id];
    if (memory.domain != MemoryDomain::Dram)
      continue;
    uint64_t block = pageBytes;
    while (block < memory.size)
      block *= 2;
    if (block >= poolBytes)
      warnings.push_back(text("memory ", id, " has ", memory.size,
                              " bytes, and the driver can load none above 512 MiB"));
    ++count;
    taken += block;
  }
  if (count > maxOpenMemories)
    warnings.push_back(text("each of the ", count, " memories holds an open file, and under the ",
                            "usual limit the runtime can open ", maxOpenMemories));
  if (taken > poolBytes)
    warnings.push_back(text("rounded up to powers of two, the memories take ", taken,
                            " bytes, and the driver's pool has 1 GiB"));
}

} // namespace dlac::nvdla::sim
