#include "nvdla-sim/timing/Timing.h"

#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {
namespace {

/// The DRAM latency that nv_full's buffers are sized for.
constexpr int64_t layerStartCycles = 1200;

struct EngineCycles {
  const HardwareConfig &config;

  int64_t operator()(const ConvJob &job) const {
    const bool isWinograd = job.mode == ConvJob::Mode::Winograd;
    // Loading the next step's weights takes this long, so shorter stripes gain nothing.
    const int64_t positions =
        std::max<int64_t>(job.output.pixelCount() / (isWinograd ? 4 : 1), config.atomicK / 2);
    return positions * int64_t(job.stepLanes.size()) *
           ceilDiv(job.output.channels, job.groupKernels);
  }

  int64_t operator()(const SdpJob &job) const {
    const bool usesY = !job.stages.empty() && job.stages.back().isY;
    return job.result.pixelCount() * job.result.paddedChannels() /
           (usesY ? config.sdpYThroughput : config.sdpXThroughput);
  }

  int64_t operator()(const PdpJob &job) const {
    return job.source.packedBytes() / config.pdpThroughput;
  }
  int64_t operator()(const CdpJob &job) const {
    return job.source.packedBytes() / config.cdpThroughput;
  }
  int64_t operator()(const RubikJob &job) const {
    return job.source.packedBytes() / config.memoryBusBytes;
  }

  int64_t operator()(const BdmaJob &job) const {
    int64_t bytes = 0;
    for (const BdmaJob::Transfer &transfer : job.transfers)
      bytes += transfer.from.movedBytes();
    return bytes / config.memoryBusBytes;
  }

  int64_t operator()(const EmuJob &) const { return 0; }
};

void countMacs(const ConvJob &job, const HardwareConfig &config, LayerTiming &timing) {
  const bool isWinograd = job.mode == ConvJob::Mode::Winograd;
  timing.macs = job.output.pixelCount() * job.output.channels *
                (isWinograd ? job.kernelElements() / 16 * 9 : job.kernelElements());
  timing.macUse = double(timing.macs) / (double(timing.cycles) * config.atomicC * job.groupKernels);
}

LayerTiming timeLayer(const FusedOperations &layer, const HardwareConfig &config,
                      double dramBytesPerCycle) {
  LayerTiming timing{.task = layer.task,
                     .firstOperation = layer.operations.front().index,
                     .name = layer.operations.front().label};
  for (const PlannedOperation &operation : layer.operations) {
    timing.engines.push_back({Engine(operation.job.index()), operation.label,
                              std::visit(EngineCycles{config}, operation.job)});
    for (const Access &access : operation.accesses)
      timing.dramBytes += access.extent.movedBytes();
  }
  timing.dramCycles = int64_t(double(timing.dramBytes) / dramBytesPerCycle);
  const auto &slowest = *std::max_element(timing.engines.begin(), timing.engines.end(),
                                          [](auto &a, auto &b) { return a.cycles < b.cycles; });
  const int64_t busy = std::max(slowest.cycles, timing.dramCycles);
  timing.cycles = layerStartCycles + busy;
  timing.bound = busy < layerStartCycles  ? "latency"
                 : busy == slowest.cycles ? name(slowest.engine)
                                          : "dram";
  if (const auto *conv = std::get_if<ConvJob>(&layer.operations.front().job))
    countMacs(*conv, config, timing);
  return timing;
}

} // namespace

Timing estimateTiming(const Loadable &loadable, const Options &options, TimingSystem system) {
  if (!(system.clockMegahertz >= 1 && system.clockMegahertz <= 1e5))
    refuse("the clock is ", system.clockMegahertz, " MHz; give one in 1..100000");
  if (!(system.dramGigabytesPerSecond >= 1e-3))
    refuse("the bandwidth is ", system.dramGigabytesPerSecond, " GB/s; give at least 0.001");
  const double dramBytesPerCycle = std::min<double>(
      system.dramGigabytesPerSecond * 1000 / system.clockMegahertz, options.config.memoryBusBytes);
  system.dramGigabytesPerSecond = dramBytesPerCycle * system.clockMegahertz / 1000;
  Timing timing{system};
  for (const FusedOperations &layer : makePlan(loadable, options).layers) {
    if (std::holds_alternative<EmuJob>(layer.operations.front().job)) {
      ++timing.cpuOperations;
      continue;
    }
    LayerTiming next = timeLayer(layer, options.config, dramBytesPerCycle);
    next.startCycle = timing.cycles();
    timing.layers.push_back(std::move(next));
  }
  return timing;
}

} // namespace dlac::nvdla::sim
