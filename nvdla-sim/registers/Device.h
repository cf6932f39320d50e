// An NVDLA as a driver sees it: registers by byte offset, an interrupt line, and memory.
//
// The engines make no progress until the driver waits or polls, and only what it has observed
// counts as ordered. So each call takes the caller's `Observed`, and adds what the call shows.
// A call refuses what cannot execute; a broken rule becomes a warning.
#pragma once

#include "nvdla-sim/registers/ConfigRom.h"
#include "nvdla-sim/registers/Pipelines.h"

namespace dlac::nvdla::sim {

class Device {
public:
  explicit Device(const Options &options, WorkLimits limits = {});

  /// For memory, and for what is known of the run as a whole.
  Pipelines &pipelines() { return pipelines_; }

  void write(uint32_t offset, uint32_t value, Observed &observed);
  /// What a read would give now. It has no effect.
  uint32_t peek(uint32_t offset);
  /// The caller looks only at `usedBits`. No time passes.
  uint32_t read(uint32_t offset, Observed &observed, uint32_t usedBits = UINT32_MAX);
  /// Lets the least time pass in which those bits of a register may change. False if nothing can
  /// happen any more.
  bool advanceFor(uint32_t offset, uint32_t usedBits = UINT32_MAX);
  /// The same for the interrupt line.
  bool advance();
  /// Lets time pass until the line is high. False if it never will be.
  bool wait(Observed &observed);
  /// Whether time can change the register, so that reading it again is a poll.
  bool isPolled(uint32_t offset) const;

  void warn(std::string message) { warnings_.push_back(std::move(message)); }
  /// The warnings since the last call. Under `strict` it refuses if there are any.
  std::vector<std::string> takeWarnings();

private:
  struct BdmaGroup {
    size_t transferCount = 0;
    Clock end;
  };

  std::optional<RegisterId> find(uint32_t offset) const;
  std::optional<RegisterId> findOrWarn(uint32_t offset, StringRef access);
  uint32_t valueOf(RegisterId id);
  bool advance(uint32_t preferredBits);
  void writeInGroup(RegisterId id, uint32_t value, Observed &observed);
  void writeLutEntry(Block block, uint32_t value, const Observed &observed);
  void checkLutChange(Block block, const Observed &observed);
  void observeBlock(Block block, Observed &observed);
  /// How many of BDMA's slots are taken if no more is done than `done`.
  size_t takenSlots(const Clock &done) const;
  void pushTransfer(const Observed &observed);
  void launchTransfers(int group, const Observed &observed);

  const HardwareConfig config_;
  const bool isStrict_;
  const std::vector<RomWord> rom_;
  std::vector<std::string> warnings_;
  Pipelines pipelines_;
  Interrupts &interrupts_;
  bool isBufferFlushed_ = false;
  std::array<int32_t, blockCount> lutWarnedAt_{}; ///< By the block's count of enables.
  std::vector<Registers> queuedTransfers_;
  std::array<BdmaGroup, 2> bdmaGroups_;
};

} // namespace dlac::nvdla::sim
