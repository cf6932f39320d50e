// GLB's interrupt bits, and the completions that are still to raise them. Time passes only in
// `raiseNext`, so a driver never learns of a completion that it did not wait for.
#pragma once

#include "nvdla-sim/plan/EngineClocks.h"

namespace dlac::nvdla::sim {

/// The bits of a queue's two groups.
uint32_t interruptBits(int queue);
/// The bit of a name like "SDP_0" or "cdma_dat_1".
std::optional<uint32_t> interruptNamed(StringRef name);
/// Such as "SDP_0, CACC_1".
std::string interruptNames(uint32_t bits);

class Interrupts {
public:
  struct Completion {
    int queue, group;
    Clock clock;   ///< All that is certain to be done when it is, itself included.
    size_t layers; ///< How many layers had been launched, its own included.

    uint32_t bit() const { return interruptBits(queue) & 0x55555555U << group; }
  };

  void expect(const Completion &completion) { pending_.push_back(completion); }
  /// Raises the oldest completion among `preferredBits`, or else the oldest of all, with those that
  /// must come before it. Gives its `layers`, or nothing if none is left.
  std::optional<size_t> raiseNext(uint32_t preferredBits);
  const Clock &raised() const { return raised_; }
  /// The clock of the queue's last completion.
  const Clock &lastRaised(int queue) const { return lastRaised_[queue]; }
  uint32_t pendingBits() const;

  uint32_t status() const { return status_; }
  bool isLineHigh() const { return status_ & ~mask; }
  void set(uint32_t bits, const Clock &clock = {});
  void clear(uint32_t bits) { status_ &= ~bits; }

  /// What follows from seeing those bits of the status.
  Clock shownBy(uint32_t bits) const;
  /// What follows from seeing the line high: any unmasked completion might have come first.
  Clock shownByLine() const;

  uint32_t mask = 0;

private:
  std::vector<Completion> pending_;
  Clock raised_;
  std::array<Clock, queueCount> lastRaised_;
  uint32_t status_ = 0;
  std::array<Clock, 32> causes_; ///< Of the bits that are set.
};

} // namespace dlac::nvdla::sim
