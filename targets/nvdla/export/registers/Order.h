// Fixes one order for what NVIDIA's firmware decides as interrupts arrive. The order is right at
// any speed of the engines, since it waits for all that the dependency graph asks for. Their
// estimated speeds only decide which of several running layers is waited for first.
#pragma once

#include "loadable/Config.h"
#include "loadable/Descriptors.h"

namespace dlac::nvdla::exporter {

struct Action {
  enum class Kind { Program, Enable, AwaitFetch, AwaitCompletion };

  Kind kind;
  /// One operation, or for a completion a whole fused chain, upstream first.
  SmallVector<size_t, 3> operations;
};

/// The task has passed the simulator's checks.
std::vector<Action> orderActions(const DlaProgram &task, const HardwareConfig &config);

/// `none` if the operation loads no LUT.
int16_t lutIndexOf(const Operation &operation);

} // namespace dlac::nvdla::exporter
