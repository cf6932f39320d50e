// An estimate of a loadable's time on silicon, from the first register access of dlac's bare-metal
// driver to its last. docs/cycles.md describes the model and how near it comes to NVIDIA's RTL.
#pragma once

#include "nvdla-sim/Simulator.h"

namespace dlac::nvdla::sim {

/// The clock and the bandwidth are those for which NVIDIA publishes nv_full's frame rate.
struct TimingSystem {
  double clockMegahertz = 1000;
  double dramGigabytesPerSecond = 20;
  /// From a read's address to its data, and from a write's data to its response.
  int memoryLatencyCycles = 32;
};

struct LayerTiming {
  struct EngineTime {
    Engine engine;
    std::string label;
    int64_t cycles;
  };

  size_t task = 0, firstOperation = 0;
  std::string name;
  std::vector<EngineTime> engines; ///< What each would take if it never waited.
  int64_t dramBytes = 0, dramCycles = 0, sramBytes = 0;
  int64_t registerWrites = 0;
  int64_t enableCycle = 0; ///< From then on it can overlap the layers before it.
  /// From the end of the layer before to its own, so that the layers add up to the whole.
  int64_t startCycle = 0, cycles = 0;
  int64_t macs = 0;  ///< A Winograd layer counts those of the 3x3 convolution that it replaces.
  double macUse = 0; ///< `macs` over what the array could do in `cycles`.
  std::string bound; ///< An engine, "dram" or "latency".
};

struct Timing {
  TimingSystem system;
  std::vector<LayerTiming> layers; ///< In the order in which they end.
  /// The work of the CPU is counted and not priced, since its speed is unknown.
  int64_t cpuTasks = 0, cpuOperations = 0, cpuElements = 0;
  /// The most that NVIDIA's runtime sleeps before it notices those tasks; 0 without Linux.
  int64_t cpuWaitMilliseconds = 0;

  int64_t cycles() const {
    return layers.empty() ? 0 : layers.back().startCycle + layers.back().cycles;
  }
  double microseconds(int64_t cycles) const { return double(cycles) / system.clockMegahertz; }
};

/// Refuses as `check` does, and a clock, a bandwidth or a latency that no system has.
Timing estimateTiming(const Loadable &loadable, const Options &options, TimingSystem system = {});

void printTimingTable(const Timing &timing, llvm::raw_ostream &out);
void printTimingJson(const Timing &timing, llvm::raw_ostream &out);
/// For chrome://tracing and Perfetto: one track for each engine, and one for DRAM.
void printTimingTrace(const Timing &timing, llvm::raw_ostream &out);

} // namespace dlac::nvdla::sim
