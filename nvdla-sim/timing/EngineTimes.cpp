#include "nvdla-sim/timing/EngineTimes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

// Depths of the RTL's pipelines, read from its traces.
constexpr double streamFillCycles = 25, lastWriteCycles = 40;

constexpr MemoryDomain domains[] = {MemoryDomain::Dram, MemoryDomain::Sram};

int sdpThroughput(const SdpJob &job, const HardwareConfig &config) {
  const bool usesY = !job.stages.empty() && job.stages.back().isY;
  return usesY ? config.sdpYThroughput : config.sdpXThroughput;
}

/// At most, an element has two operands of two bytes.
int operandBytesPerCycle(const SdpStageJob &stage, const HardwareConfig &config) {
  return 4 * (stage.isY ? config.sdpYThroughput : config.sdpXThroughput);
}

struct UnstalledCycles {
  const HardwareConfig &config;

  int64_t operator()(const ConvJob &job) const { return multiplierCycles(job, config); }
  int64_t operator()(const SdpJob &job) const {
    return job.result.pixelCount() * job.result.paddedChannels() / sdpThroughput(job, config);
  }
  int64_t operator()(const PdpJob &job) const {
    return job.source.packedBytes() / config.pdpThroughput;
  }
  int64_t operator()(const CdpJob &job) const {
    // It sums squares in blocks of 8 columns. The last 4 channels of a block leave while the next
    // block enters, which a narrower one has to wait for.
    const int64_t width = job.source.width;
    const int64_t missing = job.op.bypassSqsum || width < 8 ? 0 : roundUp(width, 8) - width;
    return (job.source.packedBytes() + 4 * missing * job.source.height) / config.cdpThroughput;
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

/// What the slowest read queue makes an operation take: a round trip for each time that it is
/// filled again, and the engine's own time for the rest.
struct QueueCycles {
  const MemoryPort &port;
  double engineCycles;

  double through(const Cube &cube, int bytesPerCycle) const {
    const int64_t bytes = cube.extent().movedBytes(), queue = port.queueBytes(bytesPerCycle);
    const int64_t refills = (bytes - 1) / queue;
    return double(refills) * port.roundTrip() +
           engineCycles * double(bytes - refills * queue) / double(bytes);
  }

  double operator()(const SdpJob &job) const {
    const HardwareConfig &config = port.config;
    double cycles = job.source ? through(*job.source, config.sdpXThroughput) : 0;
    for (const SdpStageJob &stage : job.stages)
      if (stage.operands && stage.mode == OperandMode::PerElement)
        cycles = std::max(cycles, through(*stage.operands, operandBytesPerCycle(stage, config)));
    return cycles;
  }
  double operator()(const PdpJob &job) const {
    return job.op.src.type == Location::OnTheFly ? 0
                                                 : through(job.source, port.config.pdpThroughput);
  }
  double operator()(const CdpJob &job) const {
    return through(job.source, port.config.cdpThroughput);
  }
  double operator()(const auto &) const { return 0; }
};

/// An SDP fills the queues of its operands as soon as it is enabled.
int64_t prefetchedBytes(const PlannedOperation &sdp, MemoryDomain domain, const MemoryPort &port) {
  auto isInDomain = [&](const Cube &cube) {
    return llvm::any_of(sdp.accesses, [&](const Access &access) {
      return access.extent.start == cube.start && access.domain == domain;
    });
  };
  int64_t bytes = 0;
  for (const SdpStageJob &stage : std::get<SdpJob>(sdp.job).stages)
    if (stage.operands && isInDomain(*stage.operands))
      bytes += std::min(stage.operands->extent().movedBytes(),
                        port.queueBytes(operandBytesPerCycle(stage, port.config)));
  return bytes;
}

} // namespace

int64_t engineCycles(const PlannedOperation &operation, const HardwareConfig &config) {
  return std::visit(UnstalledCycles{config}, operation.job);
}

int64_t movedBytes(const FusedOperations &layer, MemoryDomain domain) {
  int64_t bytes = 0;
  for (const PlannedOperation &operation : layer.operations)
    for (const Access &access : operation.accesses)
      bytes += access.domain == domain ? access.extent.movedBytes() : 0;
  return bytes;
}

double EngineTimes::run(const FusedOperations &layer, double enabledAt) {
  const auto *conv = std::get_if<ConvJob>(&layer.operations.front().job);
  const ArrayRef<PlannedOperation> streams = ArrayRef(layer.operations).drop_front(conv ? 1 : 0);
  SumSink sink{enabledAt};
  std::array<double, 2> readBytes{}, writtenBytes{};
  for (const PlannedOperation &operation : streams) {
    const auto cycles = double(engineCycles(operation, port_.config));
    sink.readyAt = std::max(sink.readyAt, freeAt_[size_t(engineOf(operation))]);
    sink.engineCycles = std::max(sink.engineCycles, cycles);
    sink.memoryCycles =
        std::max(sink.memoryCycles, std::visit(QueueCycles{port_, cycles}, operation.job));
    for (const Access &access : operation.accesses)
      (access.isWrite ? writtenBytes : readBytes)[size_t(access.domain)] +=
          double(access.extent.movedBytes());
  }
  bool readsOperands = false;
  for (const MemoryDomain domain : domains) {
    const MemoryPort port = port_.to(domain);
    const double read = readBytes[size_t(domain)], written = writtenBytes[size_t(domain)];
    sink.memoryCycles = std::max({sink.memoryCycles, port.cyclesFor(std::max(read, written)),
                                  (read + written) / port.bytesPerCycle});
    const int64_t prefetched = conv ? prefetchedBytes(streams[0], domain, port) : 0;
    readsOperands |= prefetched > 0;
    if (conv && sink.readyAt == enabledAt && domain == domainOf(conv->op.src))
      sink.prefetchCycles = port.cyclesFor(double(prefetched));
  }

  double start = sink.readyAt, end = 0;
  if (!conv || readsOperands)
    sink.readyAt += port_.latency + streamFillCycles;
  if (conv) {
    const ConvPipeline::Times times = convolutions_.run(*conv, enabledAt, sink);
    start = times.fetchStart;
    end = times.lastSum;
  } else {
    end = sink.readyAt + std::max(sink.engineCycles, sink.memoryCycles);
  }
  // Layers that overlap share the memories.
  for (const MemoryDomain domain : domains)
    if (const auto bytes = double(movedBytes(layer, domain)); bytes > 0) {
      double &freeAt = portFreeAt_[size_t(domain)];
      freeAt = std::max(freeAt, start) + bytes / port_.to(domain).bytesPerCycle;
      end = std::max(end, freeAt);
    }
  // An engine goes on while its last writes are on their way, but the interrupt waits for them.
  for (const PlannedOperation &operation : streams)
    freeAt_[size_t(engineOf(operation))] = end;
  return end + lastWriteCycles + port_.latency;
}

} // namespace dlac::nvdla::sim
