#include "targets/nvdla/export/registers/RegisterProgram.h"

#include "loadable/Annotations.h"
#include "loadable/Codec.h"
#include "support/Math.h"
#include "targets/nvdla/export/registers/Order.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace dlac::nvdla::exporter {
namespace {

struct DecodedTask {
  size_t id = 0;
  DlaProgram onDevice;
  std::vector<EmuOp> onCpu;
};

std::vector<DecodedTask> submittedTasks(const Loadable &loadable, DescriptorLayout descriptors) {
  std::vector<DecodedTask> tasks;
  for (const std::vector<uint16_t> &submit : loadable.submits)
    for (uint16_t id : submit) {
      DecodedTask &task = tasks.emplace_back(DecodedTask{id});
      if (loadable.tasks[id].processor == Processor::Emu)
        task.onCpu = decodeEmuTask(loadable, id, descriptors);
      else
        task.onDevice = decodeDlaTask(loadable, id, descriptors);
    }
  return tasks;
}

struct Destinations {
  SmallVector<int16_t> operator()(const ConvOp &) const { return {}; }
  SmallVector<int16_t> operator()(const BdmaOp &op) const {
    SmallVector<int16_t> positions;
    for (const BdmaTransfer &transfer : ArrayRef(op.transfers.data(), op.numTransfers))
      positions.push_back(transfer.destinationAddress);
    return positions;
  }
  SmallVector<int16_t> operator()(const auto &op) const {
    if (op.dst.type == Location::OnTheFly)
      return {};
    return {op.dst.address};
  }
};

std::vector<bool> writtenMemories(const Loadable &loadable, ArrayRef<DecodedTask> tasks) {
  std::vector<bool> isWritten(loadable.memories.size());
  for (const DecodedTask &task : tasks) {
    const auto mark = [&](int16_t position) {
      isWritten[loadable.addresses[loadable.tasks[task.id].addresses.at(position)].memory] = true;
    };
    for (const Operation &operation : task.onDevice.operations)
      llvm::for_each(std::visit(Destinations(), operation.op), mark);
    for (const EmuOp &op : task.onCpu)
      mark(op.dst.address);
  }
  return isWritten;
}

std::optional<InterruptSource> completionOf(Block block) {
  switch (block) {
  case Block::Bdma:
    return InterruptSource::Bdma;
  case Block::Cacc:
    return InterruptSource::Cacc;
  case Block::Sdp:
    return InterruptSource::Sdp;
  case Block::Pdp:
    return InterruptSource::Pdp;
  case Block::Cdp:
    return InterruptSource::Cdp;
  case Block::Rubik:
    return InterruptSource::Rubik;
  default:
    return std::nullopt;
  }
}

uint32_t fetchInterrupts(int group) {
  return interruptBit(InterruptSource::DataFetched, group) |
         interruptBit(InterruptSource::WeightsFetched, group);
}

/// Turns actions into steps, and leaves out each write that would change nothing.
class StepWriter {
public:
  StepWriter(const Loadable &loadable, RegisterProgram &program)
      : loadable_(loadable), annotations_(readAnnotations(loadable)), program_(program) {}

  void addTask(const DecodedTask &task) {
    task_ = &task;
    for (size_t index = 0; index < task.onCpu.size(); ++index)
      withContext(label("emu", index), [&] { addCpuTask(index); });
    groups_.assign(task.onDevice.operations.size(), {});
    for (const Action &action : withContext(
             text("task ", task.id), [&] { return orderActions(task.onDevice, program_.config); }))
      add(action);
    program_.operationCount += task.onCpu.size() + task.onDevice.operations.size();
  }

private:
  struct BlockState {
    int nextGroup = 0;
    std::optional<int> selectedGroup;
    /// By offset and group. The registers outside the groups count as group 0's.
    std::map<std::pair<uint16_t, int>, Word> known;
    std::array<std::vector<uint16_t>, 2> tables;
  };

  BlockState &stateOf(Block block) { return blocks_[size_t(block)]; }
  const Operation &operationAt(size_t index) const { return task_->onDevice.operations[index]; }
  Fields noFields() const { return {loadable_, task_->id, program_.config, program_.memories}; }

  std::string label(StringRef engine, size_t index) const {
    return text("task ", task_->id, ", ", engine, " ", index);
  }

  std::string layerName(StringRef engine, size_t index) const {
    const StringRef given = annotations_.operationName(task_->id, index);
    return given.empty() ? label(engine, index) : printable(given, "");
  }

  void addCpuTask(size_t index) {
    const EmuOp &op = task_->onCpu[index];
    const Fields fields = noFields();
    program_.steps.emplace_back(CpuTask{
        op, program_.operationCount + index,
        fields.placeOf(op.src.address, op.src.offset, Location::Dram),
        fields.placeOf(op.dst.address, op.dst.offset, Location::Dram), layerName("emu", index)});
  }

  void add(const Action &action) {
    const size_t first = action.operations.front();
    if (action.kind == Action::Kind::Program)
      withContext(label(name(operationAt(first).engine()), first), [&] { program(first); });
    else if (action.kind == Action::Kind::Enable)
      enable(first);
    else
      await(action);
  }

  void select(Block block, int group) {
    if (std::exchange(stateOf(block).selectedGroup, group) != group)
      program_.steps.emplace_back(SelectGroup{block, group});
  }

  void writeAlways(Block block, StringRef name, uint32_t number) {
    program_.steps.emplace_back(Write{registerOf(block, name), {.number = number}});
  }

  void writeIfChanged(const Write &write, int group) {
    const bool isInGroup = write.to.isInGroup();
    const auto [entry, isNew] =
        stateOf(write.to.block).known.try_emplace({write.to.offset, isInGroup ? group : 0});
    if (std::exchange(entry->second, write.word) == write.word && !isNew &&
        write.to.name() != "CFG_OP")
      return;
    if (isInGroup)
      select(write.to.block, group);
    program_.steps.emplace_back(write);
  }

  void program(size_t index) {
    const Operation &operation = operationAt(index);
    Fields fields = noFields();
    std::visit([&](const auto &op) { addFields(op, fields); }, operation.op);
    for (const Write &write : fields.writes) {
      const Block block = write.to.block;
      // A read DMA changes groups only when it is used, so each block counts its own.
      if (groups_[index].empty() || groups_[index].back().block != block) {
        groups_[index].push_back({block, stateOf(block).nextGroup});
        stateOf(block).nextGroup ^= 1;
        if (block != Block::Bdma && !llvm::is_contained(program_.blocks, block))
          program_.blocks.push_back(block);
      }
      writeIfChanged(write, groups_[index].back().group);
    }
    if (lutIndexOf(operation) != none)
      loadLut(task_->onDevice.luts[lutIndexOf(operation)], groups_[index].back().block);
  }

  void loadLut(const Lut &lut, Block block) {
    loadTable(block, LutChoice::Le, lut.le.entries);
    loadTable(block, LutChoice::Lo, lut.lo.entries);
    Fields fields = noFields();
    addFields(lut, block, fields);
    for (const Write &write : fields.writes)
      writeIfChanged(write, 0);
  }

  void loadTable(Block block, LutChoice choice, ArrayRef<int16_t> entries) {
    constexpr uint32_t forWriting = 1 << 17;
    const std::vector<uint16_t> table(entries.begin(), entries.end());
    if (std::exchange(stateOf(block).tables[size_t(choice)], table) == table)
      return;
    writeAlways(block, "S_LUT_ACCESS_CFG", uint32_t(choice) << 16 | forWriting);
    program_.steps.emplace_back(WriteTable{block, table});
  }

  void enable(size_t index) {
    if (operationAt(index).engine() == Engine::Conv && !std::exchange(hasFlushed_, true))
      program_.steps.emplace_back(AwaitFlush());
    for (const auto &[block, group] : groups_[index])
      if (block == Block::Bdma) {
        writeAlways(block, text("CFG_LAUNCH", group), 1);
      } else {
        select(block, group);
        writeAlways(block, "D_OP_ENABLE", 1);
      }
  }

  void await(const Action &action) {
    uint32_t completions = 0, fetches = 0;
    for (size_t index : action.operations)
      for (const auto &[block, group] : groups_[index])
        if (const std::optional<InterruptSource> source = completionOf(block))
          completions |= interruptBit(*source, group);
        else if (block == Block::Cdma)
          fetches = fetchInterrupts(group);
    if (action.kind == Action::Kind::AwaitFetch)
      completions = 0;
    const size_t first = action.operations.front();
    // A BDMA operation without transfers has nothing to wait for.
    if (completions | fetches)
      program_.steps.emplace_back(
          AwaitInterrupts{completions ? completions : fetches, completions | fetches,
                          layerName(name(operationAt(first).engine()), first)});
  }

  const Loadable &loadable_;
  const Annotations annotations_;
  RegisterProgram &program_;
  std::array<BlockState, blockCount> blocks_;
  bool hasFlushed_ = false;
  const DecodedTask *task_ = nullptr;
  /// For each operation of the task, its blocks in the order in which they are enabled.
  std::vector<SmallVector<SelectGroup, 5>> groups_;
};

} // namespace

uint32_t CpuTask::spanOf(const EmuBuffer &buffer) const {
  const int pixelBytes = op.src.channel * (op.src.format == EmuFormat::Fp16 ? 2 : 1);
  if (op.kind == EmuKind::Softmax)
    return pixelBytes;
  return (ceilDiv(pixelBytes, atomBytes()) - 1) * buffer.surfStride +
         (op.src.height - 1) * buffer.lineStride + op.src.width * atomBytes();
}

RegisterProgram buildRegisterProgram(const Loadable &loadable, const HardwareConfig &config,
                                     DescriptorLayout descriptors) {
  const std::vector<DecodedTask> tasks = submittedTasks(loadable, descriptors);
  RegisterProgram program{config, {loadable, config, writtenMemories(loadable, tasks)}};
  StepWriter writer(loadable, program);
  for (const DecodedTask &task : tasks)
    writer.addTask(task);
  return program;
}

uint32_t interruptsOf(Block block) {
  if (block == Block::Cdma)
    return fetchInterrupts(0) | fetchInterrupts(1);
  const std::optional<InterruptSource> source = completionOf(block);
  return source ? interruptBit(*source, 0) | interruptBit(*source, 1) : 0;
}

} // namespace dlac::nvdla::exporter
