// What every engine works with.
#pragma once

#include "nvdla-sim/math/Kernels.h"
#include "nvdla-sim/memory/SimulatedMemory.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla::sim {

struct EngineContext {
  SimulatedMemory &memory;
  const Kernels &kernels;
  bool isScalarOracle = false;
  int threads = 1;

  /// How many workers pay off for a job of about that many processor cycles.
  int workersFor(int64_t cycles) const;
};

/// Calls `body(worker, item)` for every item, on that many threads.
void forEachInParallel(int workers, int64_t itemCount,
                       llvm::function_ref<void(int worker, int64_t item)> body);

} // namespace dlac::nvdla::sim
