// From a schedule, and a network whose features are allocated, to a loadable.
#pragma once

#include "loadable/Loadable.h"
#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// What an operation stores in a scratch feature, for following a run. The cube has no owner if it
/// stores nothing new there.
struct ScratchWrite {
  Cube cube;
  /// Where that starts in the loadable.
  uint16_t memory = 0;
  uint32_t memoryOffset = 0;
};

struct Emitted {
  Loadable loadable;
  int64_t constantBytes = 0;
  /// By task, then by operation.
  std::vector<std::vector<ScratchWrite>> writes;
  /// Null for a prefetch, which runs in the time of another layer.
  std::vector<std::vector<const Layer *>> layers;
};

Emitted emitLoadable(const Network &network, const Schedule &schedule, const Settings &settings);

} // namespace dlac::nvdla::backend
