#include "nvdla-sim/Simulator.h"

#include "nvdla-sim/engines/Convolution.h"
#include "nvdla-sim/engines/StreamEngines.h"
#include "nvdla-sim/memory/Tensors.h"
#include "nvdla-sim/plan/Plan.h"
#include "support/system/Process.h"

namespace dlac::nvdla::sim {
namespace {

constexpr int maxThreads = 256;

class Runner {
public:
  Runner(const Loadable &loadable, const Options &options)
      : loadable_(loadable), options_(options),
        memory_(loadable), context_{memory_, kernelsFor(options.instructions),
                                    options.instructions == InstructionSet::Scalar,
                                    std::min(options.threads > 0 ? options.threads
                                                                 : availableCpus(),
                                             maxThreads)},
        conv_(context_) {}

  void bindInputs(ArrayRef<ArrayRef<uint8_t>> inputs) {
    const std::vector<uint16_t> memories = loadable_.inputs();
    if (inputs.size() != memories.size())
      refuse("the loadable has ", memories.size(), " inputs, but ", inputs.size(), " were given");
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Memory &memory = loadable_.memories[memories[i]];
      const TensorDescriptor &tensor = loadable_.tensors[memory.tensor];
      if (inputs[i].size() < std::min(tensor.size, memory.size) || inputs[i].size() > memory.size)
        refuse("input ", i, " has ", inputs[i].size(), " bytes, but tensor ", quoted(tensor.name),
               " takes ", std::min(tensor.size, memory.size), "; `dlac inspect` shows its layout");
      memory_.write({{memories[i]}, int64_t(inputs[i].size())}, inputs[i]);
    }
  }

  void run(const FusedOperations &layer) {
    layer_ = &layer;
    results_.clear();
    for (const PlannedOperation &operation : layer.operations)
      results_.push_back(std::visit([&](const auto &job) { return execute(job); }, operation.job));
    for (size_t i = 0; options_.afterOperation && i < results_.size(); ++i)
      notify(layer.operations[i], results_[i]);
  }

  std::vector<std::vector<uint8_t>> outputs() const {
    std::vector<std::vector<uint8_t>> buffers;
    for (uint16_t id : loadable_.outputs())
      buffers.push_back(memory_.read({id}, boundBytes(loadable_, id)).view().vec());
    return buffers;
  }

private:
  using OptionalCube = std::optional<CubeData>;

  /// Engines read all that they need before they write, so overlaps cannot make threads race.
  CubeData store(const Cube &destination, CubeData result) {
    memory_.write(destination.extent(), result.bytes.view());
    return result;
  }

  /// It runs with its SDP, which it feeds tile by tile.
  OptionalCube execute(const ConvJob &) { return std::nullopt; }

  OptionalCube execute(const SdpJob &job) {
    Sdp sdp(job, context_);
    if (job.source)
      sdp.runFromMemory();
    else
      conv_.run(std::get<ConvJob>(layer_->operations.front().job), sdp);
    return job.destination ? store(*job.destination, sdp.finish()) : sdp.finish();
  }

  OptionalCube execute(const PdpJob &job) {
    const CubeData source = results_.empty() ? memory_.read(job.source) : *results_.back();
    return store(job.destination, runPdp(job, source, context_));
  }

  OptionalCube execute(const CdpJob &job) {
    return store(job.destination, runCdp(job, memory_.read(job.source), context_));
  }

  OptionalCube execute(const RubikJob &job) {
    CubeData result = store(job.destination, runRubik(job, memory_.read(job.source)));
    if (job.op.mode == RubikMode::Split)
      result.width = job.source.width;
    return result;
  }

  OptionalCube execute(const BdmaJob &job) {
    for (const BdmaJob::Transfer &transfer : job.transfers)
      memory_.write(transfer.to, memory_.gather(transfer.from));
    return std::nullopt;
  }

  OptionalCube execute(const EmuJob &job) {
    return store(job.destination,
                 runEmu(job, memory_.read(job.source), memory_.gather(job.destination.extent())));
  }

  SharedBytes readChecked(uint16_t id, uint64_t offset, uint64_t sizeBytes) const {
    if (id >= loadable_.memories.size() || offset > loadable_.memories[id].size ||
        sizeBytes > loadable_.memories[id].size - offset)
      refuse("there are no ", sizeBytes, " bytes at offset ", offset, " of memory ", id);
    return memory_.snapshot({id, int64_t(offset)}, sizeBytes);
  }

  void notify(const PlannedOperation &operation, OptionalCube cube) const {
    const auto *descriptor = std::get_if<Operation>(&operation.descriptor);
    if (descriptor && descriptor->engine() == Engine::Sdp)
      cube->channels = std::get<SdpOp>(descriptor->op).src.channel;
    options_.afterOperation(
        {layer_->task, operation.index, descriptor, std::get_if<EmuOp>(&operation.descriptor),
         [&](uint16_t id, uint64_t offset, uint64_t size) { return readChecked(id, offset, size); },
         [&]() -> OperationOutput {
           if (!cube)
             return {};
           return {cube->batch, cube->channels, cube->height, cube->width, valuesOf(*cube)};
         }});
  }

  const Loadable &loadable_;
  const Options &options_;
  SimulatedMemory memory_;
  const EngineContext context_;
  ConvEngine conv_;
  const FusedOperations *layer_ = nullptr;
  std::vector<OptionalCube> results_; ///< Of the layer's operations so far.
};

} // namespace

Result simulate(const Loadable &loadable, ArrayRef<ArrayRef<uint8_t>> inputs,
                const Options &options) {
  Plan plan = makePlan(loadable, options);
  Runner runner(loadable, options);
  runner.bindInputs(inputs);
  for (const FusedOperations &layer : plan.layers)
    runner.run(layer);
  return {runner.outputs(), std::move(plan.warnings)};
}

std::vector<std::string> check(const Loadable &loadable, const Options &options) {
  return makePlan(loadable, options).warnings;
}

} // namespace dlac::nvdla::sim
