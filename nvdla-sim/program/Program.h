// What the nvdla-sim program does with its arguments.
#pragma once

#include "nvdla-sim/timing/Timing.h"

namespace dlac::nvdla::sim {

struct ProgramArguments {
  std::string loadable;
  std::string config; ///< If empty, nv_full; or nv_small for a .cfg.
  std::string descriptors = "2019", instructions = "best", runtime = "linux";
  bool strict = false, checkOnly = false;
  int threads = 0;

  std::vector<std::string> inputs;
  std::string outputPrefix, dumpFolder;

  std::string image, mean; ///< These four are nvdla_runtime's.
  double normalize = 1;
  bool rawDump = false;

  std::string playedTrace;
  bool serves = false;

  bool timingTable = false;
  std::string timingJson, timingTrace;
  TimingSystem system;
};

/// In the order of `InstructionSet`.
std::vector<std::string> instructionSetNames();

/// Writes all of its results or none, except that layers are dumped as they complete.
/// False if a check of a trace fails.
bool runSimulatorProgram(const ProgramArguments &arguments);

} // namespace dlac::nvdla::sim
