// Walks a task's dependency graph as NVIDIA's firmware does. It finds one order in which the
// operations can run, and what the graph guarantees of their order at any other speed.
#pragma once

#include "nvdla-sim/plan/EngineClocks.h"

namespace dlac::nvdla::sim {

/// Refuses a deadlock and a graph that the firmware cannot walk. `labels` name the operations.
std::vector<FusedChain> schedule(const DlaProgram &program, ArrayRef<std::string> labels,
                                 std::vector<std::string> &warnings);

} // namespace dlac::nvdla::sim
