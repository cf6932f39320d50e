#include "nvdla-sim/engines/LayerRunner.h"

#include "nvdla-sim/engines/StreamEngines.h"
#include "support/system/Process.h"

namespace dlac::nvdla::sim {

static constexpr int maxThreads = 256;

LayerRunner::LayerRunner(SimulatedMemory &memory, const Options &options)
    : memory_(memory), context_{memory, kernelsFor(options.instructions),
                                options.instructions == InstructionSet::Scalar,
                                std::min(options.threads > 0 ? options.threads : availableCpus(),
                                         maxThreads)},
      conv_(context_) {}

void LayerRunner::run(const FusedOperations &layer) {
  layer_ = &layer;
  results_.clear();
  for (const PlannedOperation &operation : layer.operations)
    results_.push_back(std::visit([&](const auto &job) { return execute(job); }, operation.job));
}

/// Engines read all that they need before they write, so overlaps cannot make threads race.
CubeData LayerRunner::store(const Cube &destination, CubeData result) {
  memory_.write(destination.extent(), result.bytes.view());
  return result;
}

/// It runs with its SDP, which it feeds tile by tile.
LayerRunner::OptionalCube LayerRunner::execute(const ConvJob &) {
  return std::nullopt;
}

LayerRunner::OptionalCube LayerRunner::execute(const SdpJob &job) {
  Sdp sdp(job, context_);
  if (job.source)
    sdp.runFromMemory();
  else
    conv_.run(std::get<ConvJob>(layer_->operations.front().job), sdp);
  return job.destination ? store(*job.destination, sdp.finish()) : sdp.finish();
}

LayerRunner::OptionalCube LayerRunner::execute(const PdpJob &job) {
  const CubeData source = results_.empty() ? memory_.read(job.source) : *results_.back();
  return store(job.destination, runPdp(job, source, context_));
}

LayerRunner::OptionalCube LayerRunner::execute(const CdpJob &job) {
  return store(job.destination, runCdp(job, memory_.read(job.source), context_));
}

LayerRunner::OptionalCube LayerRunner::execute(const RubikJob &job) {
  CubeData result = store(job.destination, runRubik(job, memory_.read(job.source)));
  if (job.op.mode == RubikMode::Split)
    result.width = job.source.width;
  return result;
}

LayerRunner::OptionalCube LayerRunner::execute(const BdmaJob &job) {
  for (const BdmaJob::Transfer &transfer : job.transfers)
    memory_.write(transfer.to, memory_.gather(transfer.from));
  return std::nullopt;
}

LayerRunner::OptionalCube LayerRunner::execute(const EmuJob &job) {
  return store(job.destination,
               runEmu(job, memory_.read(job.source), memory_.gather(job.destination.extent())));
}

} // namespace dlac::nvdla::sim
