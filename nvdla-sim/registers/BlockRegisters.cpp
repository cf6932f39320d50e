#include "nvdla-sim/registers/BlockRegisters.h"

#include <llvm/Support/MathExtras.h>

namespace dlac::nvdla::sim {

Registers::Registers(Block block, RegisterMap map) : block_(block) {
  for (const RegisterInfo &info : registersOf(block))
    values_.push_back(info.reset.in(map));
}

uint32_t Registers::get(StringRef name, int firstBit, int bits) const {
  return values_[registerNamed(block_, name).value().index] >> firstBit &
         llvm::maskTrailingOnes<uint32_t>(bits);
}

void BlockRegisters::launchNext(const Clock &end) {
  RegisterGroup &group = next();
  group.state = RegisterGroup::State::Launched;
  group.launchNumber = ++launchedCount;
  group.end = end;
}

void BlockRegisters::finish(const Clock &done) {
  while (finishedCount < launchedCount && done.covers(groups[consumer()].end))
    groups[finishedCount++ % 2].state = RegisterGroup::State::Idle;
}

bool BlockRegisters::isKnownIdle(const RegisterGroup &group, const Observed &observed) const {
  return group.state == RegisterGroup::State::Idle &&
         (observed.finished[int(single.block())] >= group.launchNumber ||
          observed.clock.covers(group.end));
}

int16_t *BlockRegisters::lutEntry() {
  const MutableArrayRef<int16_t> entries = single.flag("S_LUT_ACCESS_CFG", 16)
                                               ? MutableArrayRef<int16_t>(tables.lo.entries)
                                               : MutableArrayRef<int16_t>(tables.le.entries);
  return lutIndex < entries.size() ? &entries[lutIndex] : nullptr;
}

/// The CDP's index stops at the last entry, and the SDP's runs on.
void BlockRegisters::stepLutIndex() {
  const int16_t *entry = lutEntry();
  if (single.block() != Block::Cdp ||
      (entry != &tables.le.entries.back() && entry != &tables.lo.entries.back()))
    lutIndex = (lutIndex + 1) % 1024;
}

} // namespace dlac::nvdla::sim
