// Everything that can be known about a run before it starts. No check depends on the data.
#pragma once

#include "nvdla-sim/Simulator.h"
#include "nvdla-sim/plan/Jobs.h"

namespace dlac::nvdla::sim {

/// The units that reach memory, each in the order of its own operations. The first six are the
/// engines; a convolution's two fetches are apart because each signals its own end. The
/// CPU's is for a driver that reaches memory while the engines run.
inline constexpr int dataFetchQueue = engineCount, weightFetchQueue = engineCount + 1;
inline constexpr int cpuQueue = engineCount + 2, queueCount = engineCount + 3;

struct Access {
  const char *field = ""; ///< The descriptor's name for it.
  DmaExtent extent;
  bool isWrite = false;
  int queue = 0;
  MemoryDomain domain = MemoryDomain::Dram;
};

/// What registers can say and descriptors cannot. The defaults stand for what the firmware writes.
struct RegisterDetails {
  struct SdpStage {
    bool aluIsInRegister = false, multiplierIsInRegister = false; ///< While the other is in memory.
    bool hasPrelu = false;                                        ///< Beside another activation.
  };

  int pixelOffset = 0;                 ///< Pixels to skip at the start of an image's lines.
  std::optional<DataCube> secondPlane; ///< In place of offset_u.
  std::array<SdpStage, 3> stages{};
  std::optional<std::array<uint32_t, 2>> reciprocals; ///< Of a pooling window's width and height.
};

struct PlannedOperation {
  size_t index = 0;  ///< In its task.
  std::string label; ///< Such as "conv 3 (stem)".
  std::variant<Operation, EmuOp> descriptor;
  Job job;
  std::vector<Access> accesses;
  RegisterDetails details;
};

/// Operations that run as one, each feeding the next on the fly.
struct FusedOperations {
  size_t task = 0;
  std::vector<PlannedOperation> operations;
};

struct Plan {
  std::vector<FusedOperations> layers; ///< In an order in which they can run.
  std::vector<std::string> warnings;
};

/// Refuses as `simulate` does.
Plan makePlan(const Loadable &loadable, const Options &options);

} // namespace dlac::nvdla::sim
