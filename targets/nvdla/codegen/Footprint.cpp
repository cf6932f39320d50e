#include "targets/nvdla/codegen/Footprint.h"

#include "targets/nvdla/ir/Hardware.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <utility>

namespace dlac::nvdla::backend {

int64_t driverBytesFor(int64_t memoryBytes) {
  constexpr int64_t kPageBytes = 4096;
  return int64_t(std::bit_ceil(uint64_t(std::max(memoryBytes, kPageBytes))));
}

Footprint footprintOf(const Loadable &loadable) {
  Footprint footprint{int64_t(loadable.memories.size()) + 1};
  for (const Memory &memory : loadable.memories)
    footprint.driverBytes += driverBytesFor(int64_t(memory.size));
  return footprint;
}

void requireLoadable(const Loadable &loadable) {
  const Footprint footprint = footprintOf(loadable);
  const auto cpuTasks = llvm::count_if(
      loadable.tasks, [](const Task &task) { return task.processor == Processor::Emu; });
  if (footprint.openFiles > driver::kOpenFiles)
    refuse("the model's ", loadable.tensors.size(), " inputs and outputs and ",
           loadable.tasks.size(), " tasks take ", footprint.openFiles,
           " open files in NVIDIA's runtime, and the limit is ", driver::kOpenFiles, "; ",
           cpuTasks > 0 ? "--fallback c computes each Softmax without a task"
                        : "join inputs or outputs, or use --target c");
  if (footprint.driverBytes > driver::kPoolBytes)
    refuse("the model takes ", footprint.driverBytes >> 20, " MiB of the ",
           driver::kPoolBytes >> 20,
           " MiB that NVIDIA's driver has, since it rounds each memory up to a power of two; make "
           "the model or its inputs smaller, or use --target c");
  if (cpuTasks > driver::kTolerableCpuTasks)
    warn(text("NVIDIA's runtime waits up to 500 ms for each of the model's ", cpuTasks,
              " Softmax tasks; --fallback c is quicker"));
}

void requireAddressable(const Loadable &loadable, const HardwareConfig &config) {
  uint64_t bytes = 0;
  for (const Memory &memory : loadable.memories)
    bytes += memory.size;
  if (std::cmp_greater(std::bit_width(bytes), config.addressBits))
    refuse("the model takes ", bytes >> 20, " MiB, more than the ", config.addressBits,
           "-bit addresses of ", config.name, " reach; make the model or its inputs smaller");
}

} // namespace dlac::nvdla::backend
