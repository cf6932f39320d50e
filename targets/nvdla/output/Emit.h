// From a schedule, and a network whose features are allocated, to a loadable.
#pragma once

#include "loadable/Loadable.h"
#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// What an operation stores in the activation pool, for following a run. Its feature is null if it
/// stores nothing there.
struct PoolWrite {
  const Feature *owner = nullptr;
  /// Its offset counts from the start of the pool.
  DataCube cube;
  /// Where that is in the loadable.
  uint16_t memory = 0;
  uint32_t memoryOffset = 0;
};

struct Emitted {
  Loadable loadable;
  int64_t constantBytes = 0;
  /// By task, then by operation.
  std::vector<std::vector<PoolWrite>> writes;
  std::vector<std::vector<const Layer *>> layers;
};

Emitted emitLoadable(const Network &network, const Schedule &schedule, const Settings &settings);

} // namespace dlac::nvdla::backend
