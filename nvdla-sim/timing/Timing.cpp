#include "nvdla-sim/timing/Timing.h"

#include "nvdla-sim/timing/DriverTimes.h"

#include <cmath>

namespace dlac::nvdla::sim {
namespace {

/// How often NVIDIA's runtime looks for a task for the CPU.
constexpr int64_t runtimePollMilliseconds = 500;

void countMacs(const ConvJob &job, const HardwareConfig &config, LayerTiming &timing) {
  const bool isWinograd = job.mode == ConvJob::Mode::Winograd;
  timing.macs = job.output.pixelCount() * job.output.channels *
                (isWinograd ? job.kernelElements() / 16 * 9 : job.kernelElements());
  // A layer that ran beside another adds less than its own time.
  const int64_t cycles = std::max(timing.cycles, timing.engines.front().cycles);
  timing.macUse = double(timing.macs) / (double(cycles) * config.atomicC * job.groupKernels);
}

LayerTiming describeLayer(const DrivenLayer &driven, int64_t startCycle, const MemoryPort &port) {
  const FusedOperations &layer = *driven.layer;
  LayerTiming timing{.task = layer.task,
                     .firstOperation = layer.operations.front().index,
                     .name = layer.operations.front().label,
                     .dramBytes = movedBytes(layer, MemoryDomain::Dram),
                     .sramBytes = movedBytes(layer, MemoryDomain::Sram),
                     .registerWrites = driven.registerWrites,
                     .enableCycle = std::llround(driven.enabledAt),
                     .startCycle = startCycle,
                     .cycles = std::llround(driven.collectedAt) - startCycle};
  for (const PlannedOperation &operation : layer.operations)
    timing.engines.push_back(
        {engineOf(operation), operation.label, engineCycles(operation, port.config)});
  timing.dramCycles = int64_t(port.cyclesFor(double(timing.dramBytes)));
  const auto &slowest = *std::max_element(timing.engines.begin(), timing.engines.end(),
                                          [](auto &a, auto &b) { return a.cycles < b.cycles; });
  const int64_t busy = std::max(slowest.cycles, timing.dramCycles);
  timing.bound = 2 * busy < timing.cycles ? "latency"
                 : busy == slowest.cycles ? name(slowest.engine)
                                          : "dram";
  if (const auto *conv = std::get_if<ConvJob>(&layer.operations.front().job))
    countMacs(*conv, port.config, timing);
  return timing;
}

void countCpuWork(const Plan &plan, Runtime runtime, Timing &timing) {
  for (const FusedOperations &layer : plan.layers)
    if (const auto *job = std::get_if<EmuJob>(&layer.operations.front().job)) {
      timing.cpuTasks += layer.operations.front().index == 0;
      ++timing.cpuOperations;
      timing.cpuElements += job->source.pixelCount() * job->source.channels;
    }
  if (runtime == Runtime::Linux)
    timing.cpuWaitMilliseconds = timing.cpuTasks * runtimePollMilliseconds;
}

} // namespace

Timing estimateTiming(const Loadable &loadable, const Options &options, TimingSystem system) {
  if (!(system.clockMegahertz >= 1 && system.clockMegahertz <= 1e5))
    refuse("the clock is ", system.clockMegahertz, " MHz; give one in 1..100000");
  if (!(system.dramGigabytesPerSecond >= 1e-3))
    refuse("the bandwidth is ", system.dramGigabytesPerSecond, " GB/s; give at least 0.001");
  if (system.memoryLatencyCycles < 1 || system.memoryLatencyCycles > 100000)
    refuse("the memory latency is ", system.memoryLatencyCycles, " cycles; give one in 1..100000");
  const MemoryPort port{options.config, double(system.memoryLatencyCycles),
                        system.dramGigabytesPerSecond * 1000 / system.clockMegahertz};
  system.dramGigabytesPerSecond = std::min(
      system.dramGigabytesPerSecond, options.config.memoryBusBytes * system.clockMegahertz / 1000);
  const Plan plan = makePlan(loadable, options);
  Timing timing{system};
  for (const DrivenLayer &layer : driveLayers(plan, port))
    timing.layers.push_back(describeLayer(layer, timing.cycles(), port));
  countCpuWork(plan, options.runtime, timing);
  return timing;
}

} // namespace dlac::nvdla::sim
