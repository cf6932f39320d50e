#include "nvdla-sim/Simulator.h"

#include "nvdla-sim/engines/LayerRunner.h"
#include "nvdla-sim/memory/Tensors.h"

namespace dlac::nvdla::sim {
namespace {

class Runner {
public:
  Runner(const Loadable &loadable, const Options &options)
      : loadable_(loadable), options_(options), memory_(loadable), layers_(memory_, options) {}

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
    layers_.run(layer);
    const ArrayRef<LayerRunner::OptionalCube> results = layers_.results();
    for (size_t i = 0; options_.afterOperation && i < results.size(); ++i)
      notify(layer.task, layer.operations[i], results[i]);
  }

  std::vector<std::vector<uint8_t>> outputs() const {
    std::vector<std::vector<uint8_t>> buffers;
    for (uint16_t id : loadable_.outputs())
      buffers.push_back(memory_.read({id}, boundBytes(loadable_, id)).view().vec());
    return buffers;
  }

private:
  SharedBytes readChecked(uint16_t id, uint64_t offset, uint64_t sizeBytes) const {
    if (id >= loadable_.memories.size() || offset > loadable_.memories[id].size ||
        sizeBytes > loadable_.memories[id].size - offset)
      refuse("there are no ", sizeBytes, " bytes at offset ", offset, " of memory ", id);
    return memory_.snapshot({id, int64_t(offset)}, sizeBytes);
  }

  void notify(size_t task, const PlannedOperation &operation,
              LayerRunner::OptionalCube cube) const {
    const auto *descriptor = std::get_if<Operation>(&operation.descriptor);
    if (descriptor && descriptor->engine() == Engine::Sdp)
      cube->channels = std::get<SdpOp>(descriptor->op).src.channel;
    options_.afterOperation(
        {task, operation.index, descriptor, std::get_if<EmuOp>(&operation.descriptor),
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
  LayerRunner layers_;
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
