// Groups commands into tasks, each with a closed dependency graph and its own address list.
#include "targets/nvdla/output/Emit.h"

#include "loadable/Annotations.h"
#include "targets/nvdla/codegen/Footprint.h"
#include "targets/nvdla/codegen/Link.h"
#include "targets/nvdla/output/Packing.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// Room in a task for its lists of descriptors, and for one more chain of fused operations.
constexpr size_t kSpareAddresses = 16, kLongestChain = 3;

/// Weights do not stay in the convolution buffer from one task to the next.
void releaseBufferAtEnds(MutableArrayRef<Command> commands) {
  SmallVector<nvdla::ConvOp *> convolutions;
  for (Command &command : commands)
    if (auto *conv = std::get_if<nvdla::ConvOp>(&command.operation()->op))
      convolutions.push_back(conv);
  if (convolutions.empty())
    return;
  convolutions.front()->weightReuse = convolutions.back()->skipWeightRls = 0;
  convolutions.front()->dataReuse = convolutions.back()->skipDataRls = 0;
}

class TaskWriter {
public:
  TaskWriter(const Settings &settings, Memories &memories, int64_t operations)
      : settings_(settings), memories_(memories), builder_(settings.descriptors) {
    memories.addTo(builder_, operations);
    emitted_.constantBytes = memories.constantBytes();
    annotations_.config = settings.hardware.config.name;
    annotations_.dataLayout = settings.hardware.config.dataLayout();
  }

  /// Takes as many commands as one task can hold, and returns how many that was.
  size_t addTask(MutableArrayRef<Command> commands) {
    starts_.clear();
    size_t count = 0;
    while (count < commands.size() && takes(commands[count], commands.front(), count))
      noteStarts(commands[count++]);
    commands = commands.take_front(count);

    emitted_.writes.emplace_back();
    emitted_.layers.emplace_back();
    annotations_.operationNames.emplace_back();
    for (Command &command : commands) {
      emitted_.writes.back().push_back(scratchWriteOf(command));
      emitted_.layers.back().push_back(command.tile->kind == Tile::Kind::Prefetch ? nullptr
                                                                                  : command.layer);
      annotations_.operationNames.back().push_back(command.layer->name);
    }
    std::vector<uint16_t> addresses;
    for (const auto &[start, position] : starts_)
      addresses.push_back(addressOf(start));
    if (settings_.hardware.isUnderLinux())
      requireAddresses(*commands.back().layer);
    if (commands.front().operation())
      addDlaTask(commands, addresses);
    else
      addEmuTask(commands, addresses);
    return count;
  }

  Emitted finish(const Network &network) {
    // Memories::addTo() described the ports in this order.
    int64_t tensor = 0;
    for (const NamedView &port : llvm::concat<const NamedView>(network.inputs, network.outputs)) {
      const Feature &feature = *port.view.feature;
      if (port.scale)
        annotations_.scaledPorts.push_back({tensor, scaleOfBuffer(port)});
      else if (feature.quantParams && !feature.holdsUsersPixels())
        annotations_.quantization.push_back(
            {port.name, feature.quantParams.scale, feature.quantParams.zeroPoint});
      annotations_.modelPorts.push_back(modelPortOf(port));
      ++tensor;
    }
    emitted_.loadable = builder_.finish();
    if (settings_.hardware.isUnderLinux())
      requireLoadable(emitted_.loadable);
    else
      requireAddressable(emitted_.loadable, settings_.hardware.config);
    annotate(emitted_.loadable, annotations_);
    return std::move(emitted_);
  }

private:
  /// A memory's id, and an offset in it.
  using Start = std::pair<int, uint32_t>;

  bool takes(Command &next, const Command &first, size_t count) const {
    if (next.work.index() != first.work.index())
      return false;
    if (!next.operation() && count > 0 && settings_.hardware.hasRuntimeOf2018)
      return false;
    return (next.operation() && isFused(*next.operation())) ||
           (count + kLongestChain <= maxTaskOperations &&
            starts_.size() + kSpareAddresses <= maxTaskAddresses);
  }

  /// The 2018 layout has no offsets, so each start needs an address of its own.
  Start startOf(Memories::Place place) const {
    return {place.memory, settings_.descriptors == DescriptorLayout::Y2018 ? place.offset : 0};
  }

  /// Tasks share their addresses, since ids are scarce.
  uint16_t addressOf(Start start) {
    const auto [entry, isNew] = addressIds_.try_emplace(start);
    if (isNew)
      entry->second = builder_.addAddress(start.first, start.second);
    return entry->second;
  }

  void requireAddresses(const Layer &layer) const {
    // Each list of descriptors has a memory and an address.
    if (int64_t(addressIds_.size()) + driver::kOpenFiles > driver::kAddresses)
      refuse(layer.name, " takes the model past the ", driver::kAddresses,
             " addresses that NVIDIA's runtime can number; --descriptors 2019 needs far fewer");
  }

  template <class Visit>
  static void forEachPlace(Command &command, Visit visit) {
    if (auto *emu = std::get_if<EmuOp>(&command.work)) {
      for (EmuBuffer *buffer : {&emu->src, &emu->dst})
        visit(buffer->address, buffer->offset);
      return;
    }
    for (DataCube *cube : cubesOf(*command.operation()))
      if (isInMemory(*cube))
        visit(cube->address, cube->offset);
  }

  void noteStarts(Command &command) {
    forEachPlace(command, [&](int16_t memory, uint32_t offset) {
      starts_.insert({startOf(memories_.placeOf(memory, offset)), taskAddress(starts_.size())});
    });
  }

  void relocate(Command &command) {
    forEachPlace(command, [&](int16_t &address, uint32_t &offset) {
      const Memories::Place place = memories_.placeOf(address, offset);
      const Start start = startOf(place);
      address = starts_[start];
      offset = place.offset - start.second;
    });
  }

  ScratchWrite scratchWriteOf(Command &command) const {
    auto writeAt = [&](int16_t memory, uint32_t offset) {
      if (command.tile->onlyMovesData() || (memory != Memories::kPool && memory != Memories::kSram))
        return ScratchWrite();
      const Memories::Place place = memories_.placeOf(memory, offset);
      return ScratchWrite{command.tile->output, place.memory, place.offset};
    };
    if (const auto *emu = std::get_if<EmuOp>(&command.work))
      return writeAt(emu->dst.address, emu->dst.offset);
    const DataCube &cube = *cubesOf(*command.operation()).back();
    return writeAt(cube.address, cube.offset);
  }

  void addDlaTask(MutableArrayRef<Command> commands, ArrayRef<uint16_t> addresses) {
    releaseBufferAtEnds(commands);
    linkOperations(commands, settings_.uses(Optimization::Overlap));
    std::vector<Operation> operations;
    std::vector<Lut> luts;
    llvm::DenseMap<const LutFunction *, int16_t> lutIndices;
    for (Command &command : commands) {
      relocate(command);
      Operation &operation = operations.emplace_back(*command.operation());
      if (!command.lutFunction)
        continue;
      const auto [entry, isNew] = lutIndices.try_emplace(command.lutFunction, int16_t(luts.size()));
      if (isNew)
        luts.push_back(encodeLut(*command.lutFunction));
      auto *sdp = std::get_if<SdpOp>(&operation.op);
      (sdp ? sdp->lutIndex : std::get<CdpOp>(operation.op).lutIndex) = entry->second;
    }
    builder_.addDlaTask(std::move(operations), std::move(luts), addresses);
  }

  void addEmuTask(MutableArrayRef<Command> commands, ArrayRef<uint16_t> addresses) {
    std::vector<EmuOp> operations;
    for (Command &command : commands) {
      relocate(command);
      operations.push_back(std::get<EmuOp>(command.work));
    }
    builder_.addEmuTask(operations, addresses);
  }

  const Settings &settings_;
  const Memories &memories_;
  LoadableBuilder builder_;
  llvm::DenseMap<Start, uint16_t> addressIds_;
  /// Of the current task, with their positions in its address list.
  llvm::MapVector<Start, int16_t> starts_;
  Annotations annotations_;
  Emitted emitted_;
};

} // namespace

Emitted emitLoadable(const Network &network, const Schedule &schedule, const Settings &settings) {
  Memories memories(network, schedule);
  std::vector<Command> commands = generateCommands(schedule, settings.hardware, memories);
  TaskWriter writer(settings, memories, schedule.operationCount);
  for (MutableArrayRef<Command> rest = commands; !rest.empty();)
    rest = rest.drop_front(writer.addTask(rest));
  return writer.finish(network);
}

} // namespace dlac::nvdla::backend
