// One block's registers: the single ones, its two groups, and where each group is in its life.
#pragma once

#include "nvdla-sim/registers/Observed.h"

namespace dlac::nvdla::sim {

/// A value for each register of a block.
class Registers {
public:
  Registers(Block block, RegisterMap map);

  Block block() const { return block_; }
  uint32_t &operator[](size_t index) { return values_[index]; }
  uint32_t operator[](size_t index) const { return values_[index]; }

  /// A field of the register of that name, which must exist.
  uint32_t get(StringRef name, int firstBit = 0, int bits = 32) const;
  bool flag(StringRef name, int bit = 0) const { return get(name, bit, 1); }
  /// For a field that holds a count less one.
  uint32_t count(StringRef name, int firstBit = 0, int bits = 16) const {
    return get(name, firstBit, bits) + 1;
  }

private:
  Block block_;
  std::vector<uint32_t> values_;
};

struct RegisterGroup {
  /// It is launched once the blocks that it works with are enabled too.
  enum class State { Idle, Enabled, Launched };

  Registers registers;
  State state = State::Idle;

  // These are of its last operation.
  Observed whenEnabled;
  int64_t enableTime = 0;   ///< Among the enables of all blocks.
  int32_t enableNumber = 0; ///< Among its block's, from 1.
  int32_t launchNumber = 0;
  Clock end; ///< It is done when these are.
};

struct BlockRegisters {
  BlockRegisters(Block block, RegisterMap map) : single(block, map), groups{{{single}, {single}}} {}

  RegisterGroup &produced() { return groups[producer]; }
  /// The group that it launches next.
  RegisterGroup &next() { return groups[launchedCount % 2]; }
  const RegisterGroup &next() const { return groups[launchedCount % 2]; }
  int consumer() const { return finishedCount % 2; }

  void launchNext(const Clock &end);
  /// Frees the groups whose operations are among those `done`.
  void finish(const Clock &done);
  /// Whether the group is free at any speed of the engines.
  bool isKnownIdle(const RegisterGroup &group, const Observed &observed) const;

  /// The entry that S_LUT_ACCESS_DATA reaches, if its table has one there.
  int16_t *lutEntry();
  void stepLutIndex();

  Registers single;
  std::array<RegisterGroup, 2> groups;
  int producer = 0;
  int32_t enabledCount = 0, launchedCount = 0, finishedCount = 0;
  Lut tables; ///< Only the entries.
  uint32_t lutIndex = 0;
};

} // namespace dlac::nvdla::sim
