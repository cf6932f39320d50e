// Plays a trace against the simulated hardware, as NVIDIA's testbench would against the RTL.
#pragma once

#include "nvdla-sim/plan/ChainPlanner.h"
#include "nvdla-sim/traces/Trace.h"

namespace dlac::nvdla::sim {

struct PlayResult {
  size_t checkCount = 0;
  uint64_t checkedBytes = 0; ///< Of memory. The other checks are of registers.
  /// Each starts with the file and the line.
  std::vector<std::string> failures, warnings;
};

/// Reads a .cfg or a .txn, and the data that it names from its folder.
Trace readTrace(StringRef path);

/// Refuses what cannot execute, a deadlock, and under `strict` a broken rule. If the trace does not
/// pass, but would on another of NVIDIA's configurations, it refuses and names that.
PlayResult play(const Trace &trace, const Options &options, WorkLimits limits = {});

} // namespace dlac::nvdla::sim
