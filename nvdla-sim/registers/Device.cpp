#include "nvdla-sim/registers/Device.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {

static const RegisterInfo &infoOf(RegisterId id) {
  return registersOf(id.block)[id.index];
}

Device::Device(const Options &options, WorkLimits limits)
    : config_(options.config), isStrict_(options.strict), rom_(configRom(config_)),
      pipelines_(options, limits, warnings_), interrupts_(pipelines_.interrupts()) {}

std::vector<std::string> Device::takeWarnings() {
  if (isStrict_ && !warnings_.empty())
    refuse(joined(ArrayRef<std::string>(warnings_).take_front(50), "\n  "));
  return std::exchange(warnings_, {});
}

std::optional<RegisterId> Device::find(uint32_t offset) const {
  const std::optional<RegisterId> id = registerAt(config_.registerMap, offset);
  return id && hasBlock(config_, id->block) ? id : std::nullopt;
}

std::optional<RegisterId> Device::findOrWarn(uint32_t offset, StringRef access) {
  const std::optional<RegisterId> id = registerAt(config_.registerMap, offset);
  if (!id) {
    warn(text(access, " offset ", hex(offset), ", where ", config_.name, " has no register"));
  } else if (!hasBlock(config_, id->block)) {
    const std::string message =
        text(access, " ", nameOf(*id), ", but ", config_.name, " lacks ", nameOf(id->block));
    if (id->block != Block::Cvif)
      refuse(message);
    warn(message);
    return std::nullopt;
  }
  return id;
}

void Device::writeInGroup(RegisterId id, uint32_t value, Observed &observed) {
  BlockRegisters &block = pipelines_.block(id.block);
  RegisterGroup &group = block.produced();
  const bool isIdle = group.state == RegisterGroup::State::Idle;
  if (!block.isKnownIdle(group, observed))
    warn(text("a write to ", nameOf(id), " while group ", block.producer,
              isIdle ? " may still be enabled, since nothing has observed its completion"
                     : " is enabled, which the hardware ignores"));
  if (!isIdle)
    return;
  const RegisterInfo &info = infoOf(id);
  if (info.role != RegisterRole::Enable) {
    group.registers[id.index] = value & info.writableBits.in(config_.registerMap);
  } else if (value & 1) {
    // NVIDIA's own traces for nv_full do not wait.
    if (id.block == Block::Cdma && !observed.isBufferFlushed &&
        config_.registerMap == RegisterMap::Scalable && block.enabledCount == 0)
      warn("CDMA is enabled before S_CBUF_FLUSH_STATUS has shown the buffer to be cleared");
    pipelines_.enable(id.block, observed);
  }
}

void Device::checkLutChange(Block which, const Observed &observed) {
  const BlockRegisters &block = pipelines_.block(which);
  // One warning is enough for a whole table.
  if (!llvm::all_of(block.groups,
                    [&](auto &group) { return block.isKnownIdle(group, observed); }) &&
      std::exchange(lutWarnedAt_[int(which)], block.enabledCount) != block.enabledCount)
    warn(text("the LUT of the ", nameOf(which), " changes while the engine may be running"));
}

void Device::writeLutEntry(Block which, uint32_t value, const Observed &observed) {
  BlockRegisters &block = pipelines_.block(which);
  const bool isWriting = block.single.flag("S_LUT_ACCESS_CFG", 17);
  if (int16_t *entry = block.lutEntry(); isWriting && entry && *entry != int16_t(value)) {
    checkLutChange(which, observed);
    *entry = int16_t(value);
  }
  if (isWriting || which == Block::Sdp)
    block.stepLutIndex();
}

size_t Device::takenSlots(const Clock &done) const {
  size_t count = queuedTransfers_.size();
  for (const BdmaGroup &group : bdmaGroups_)
    count += done.covers(group.end) ? 0 : group.transferCount;
  return count;
}

void Device::pushTransfer(const Observed &observed) {
  if (queuedTransfers_.size() == maxBdmaTransfers)
    refuse("BDMA drops a transfer: all of its ", maxBdmaTransfers, " slots wait for a launch");
  if (takenSlots(observed.clock) == maxBdmaTransfers)
    warn("BDMA may drop a transfer: nothing has shown one of its slots to be free");
  queuedTransfers_.push_back(pipelines_.block(Block::Bdma).single);
}

void Device::launchTransfers(int group, const Observed &observed) {
  if (queuedTransfers_.empty())
    refuse("BDMA's group ", group, " is launched with no transfer queued");
  if (!interrupts_.raised().covers(bdmaGroups_[group].end))
    refuse("BDMA's group ", group, " is launched while it is busy");
  if (!observed.clock.covers(bdmaGroups_[group].end))
    warn(text("BDMA's group ", group, " is launched while it may be busy"));
  bdmaGroups_[group] = {queuedTransfers_.size(),
                        pipelines_.launchBdma(queuedTransfers_, group, observed)};
  queuedTransfers_.clear();
}

void Device::write(uint32_t offset, uint32_t value, Observed &observed) {
  const std::optional<RegisterId> id = findOrWarn(offset, "a write to");
  if (!id)
    return;
  const RegisterInfo &info = infoOf(*id);
  if (info.isInGroups())
    return writeInGroup(*id, value, observed);
  BlockRegisters &block = pipelines_.block(id->block);
  const uint32_t bits = info.writableBits.in(config_.registerMap), kept = value & bits;
  const bool changes = bits != 0 && std::exchange(block.single[id->index], kept) != kept;
  switch (info.role) {
  case RegisterRole::Pointer:
    block.producer = int(kept);
    return;
  case RegisterRole::LutAddress:
    block.lutIndex = kept % 1024;
    return;
  case RegisterRole::LutData:
    return writeLutEntry(id->block, value, observed);
  case RegisterRole::InterruptMask:
    interrupts_.mask = kept;
    return;
  case RegisterRole::InterruptSet:
    return interrupts_.set(kept);
  case RegisterRole::InterruptStatus:
    return interrupts_.clear(value);
  case RegisterRole::Push:
    return kept ? pushTransfer(observed) : void();
  case RegisterRole::Launch:
    return kept ? launchTransfers(info.name.endswith("1"), observed) : void();
  default:
    if (changes && info.name.startswith("S_LUT_"))
      checkLutChange(id->block, observed);
  }
}

uint32_t Device::valueOf(RegisterId id) {
  if (id.block == Block::Rom)
    return rom_[id.index].value;
  BlockRegisters &block = pipelines_.block(id.block);
  auto statusOf = [&](int group) -> uint32_t {
    constexpr uint32_t idle = 0, running = 1, pending = 2;
    return block.groups[group].state == RegisterGroup::State::Idle ? idle
           : group == block.consumer()                             ? running
                                                                   : pending;
  };
  auto isBusy = [&](int group) { return !interrupts_.raised().covers(bdmaGroups_[group].end); };
  switch (infoOf(id).role) {
  case RegisterRole::Status:
    return statusOf(0) | statusOf(1) << 16;
  case RegisterRole::Pointer:
    return block.producer | block.consumer() << 16;
  case RegisterRole::Enable:
    return statusOf(block.producer) != 0;
  case RegisterRole::Flush:
    return isBufferFlushed_;
  case RegisterRole::LutData:
    return block.lutEntry() ? uint16_t(*block.lutEntry()) : 0;
  case RegisterRole::InterruptSet:
    return 0;
  case RegisterRole::InterruptStatus:
    return interrupts_.status();
  case RegisterRole::QueueStatus:
    return (maxBdmaTransfers -
            std::min<size_t>(takenSlots(interrupts_.raised()), maxBdmaTransfers)) |
           (takenSlots(interrupts_.raised()) == 0) << 8 | isBusy(0) << 9 | isBusy(1) << 10;
  case RegisterRole::Counter:
    if (id.block == Block::Bdma ? interrupts_.raised()[int(Engine::Bdma)] != 0
                                : block.produced().launchNumber != 0)
      refuse(nameOf(id), " is one of the statistics registers, which are not simulated");
    return 0;
  default:
    return (infoOf(id).isInGroups() ? block.produced().registers : block.single)[id.index];
  }
}

uint32_t Device::peek(uint32_t offset) {
  const std::optional<RegisterId> id = find(offset);
  return id ? valueOf(*id) : 0;
}

/// A block's status shows the end of its own part. Only that of an engine's last block shows that
/// the results are in memory, and CDMA's that the operands have been fetched.
void Device::observeBlock(Block block, Observed &observed) {
  using enum Block;
  observed.finished[int(block)] = pipelines_.block(block).finishedCount;
  if (!llvm::is_contained(std::array{Bdma, Cdma, Cacc, Sdp, Pdp, Cdp, Rubik}, block))
    return;
  for (int queue : queuesOf(block))
    observed.clock.join(interrupts_.lastRaised(queue));
}

uint32_t Device::read(uint32_t offset, Observed &observed, uint32_t usedBits) {
  const std::optional<RegisterId> id = findOrWarn(offset, "a read of");
  if (!id)
    return 0;
  const uint32_t value = valueOf(*id);
  BlockRegisters &block = pipelines_.block(id->block);
  const RegisterRole role = infoOf(*id).role;
  if (role == RegisterRole::InterruptStatus)
    observed.clock.join(interrupts_.shownBy(usedBits));
  else if (role == RegisterRole::Flush)
    observed.isBufferFlushed |= isBufferFlushed_;
  else if (isPolled(offset) && (role != RegisterRole::Pointer || usedBits >> 16 & 1))
    observeBlock(id->block, observed);
  else if (role == RegisterRole::LutData &&
           (id->block == Block::Sdp || !block.single.flag("S_LUT_ACCESS_CFG", 17)))
    block.stepLutIndex();
  return value;
}

bool Device::isPolled(uint32_t offset) const {
  using enum RegisterRole;
  const std::optional<RegisterId> id = find(offset);
  return id && llvm::is_contained(
                   std::array{Status, Pointer, Enable, Flush, InterruptStatus, QueueStatus},
                   infoOf(*id).role);
}

bool Device::advance(uint32_t preferredBits) {
  const bool wasFlushed = std::exchange(isBufferFlushed_, true);
  return pipelines_.advance(preferredBits) || !wasFlushed;
}

bool Device::advance() {
  return advance(~interrupts_.mask);
}

bool Device::advanceFor(uint32_t offset, uint32_t usedBits) {
  if (!isPolled(offset))
    return false;
  const RegisterId id = *find(offset);
  if (infoOf(id).role == RegisterRole::Flush)
    return !std::exchange(isBufferFlushed_, true);
  if (id.block == Block::Glb)
    return advance(usedBits == UINT32_MAX ? ~interrupts_.mask : usedBits);
  uint32_t bits = 0;
  for (int queue : queuesOf(id.block))
    bits |= interruptBits(queue);
  return (bits & interrupts_.pendingBits()) && advance(bits);
}

bool Device::wait(Observed &observed) {
  while (!interrupts_.isLineHigh())
    if (!advance())
      return false;
  observed.clock.join(interrupts_.shownByLine());
  return true;
}

} // namespace dlac::nvdla::sim
