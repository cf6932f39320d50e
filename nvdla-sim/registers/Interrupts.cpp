#include "nvdla-sim/registers/Interrupts.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace dlac::nvdla::sim {
namespace {

struct InterruptSource {
  StringRef name;
  int firstBit;
};

/// By queue.
constexpr InterruptSource interruptSources[] = {{"BDMA", 6},      {"CACC", 20},   {"SDP", 0},
                                                {"PDP", 4},       {"CDP", 2},     {"RUBIK", 8},
                                                {"CDMA_DAT", 16}, {"CDMA_WT", 18}};

} // namespace

uint32_t interruptBits(int queue) {
  return 3U << interruptSources[queue].firstBit;
}

std::optional<uint32_t> interruptNamed(StringRef name) {
  const auto [unit, group] = name.rsplit('_');
  for (const InterruptSource &source : interruptSources)
    if (unit.equals_insensitive(source.name) && (group == "0" || group == "1"))
      return 1U << (source.firstBit + (group == "1"));
  return std::nullopt;
}

std::string interruptNames(uint32_t bits) {
  std::vector<std::string> names;
  for (const InterruptSource &source : interruptSources)
    for (int group : {0, 1})
      if (bits >> (source.firstBit + group) & 1)
        names.push_back(text(source.name, "_", group));
  return joined(names);
}

uint32_t Interrupts::pendingBits() const {
  uint32_t bits = 0;
  for (const Completion &completion : pending_)
    bits |= completion.bit();
  return bits;
}

std::optional<size_t> Interrupts::raiseNext(uint32_t preferredBits) {
  if (pending_.empty())
    return std::nullopt;
  const auto preferred =
      llvm::find_if(pending_, [&](const Completion &c) { return c.bit() & preferredBits; });
  const Completion chosen = preferred == pending_.end() ? pending_.front() : *preferred;
  raised_.join(chosen.clock);
  auto isRaised = [&](const Completion &c) { return raised_[c.queue] >= c.clock[c.queue]; };
  for (const Completion &completion : pending_)
    if (isRaised(completion)) {
      set(completion.bit(), completion.clock);
      lastRaised_[completion.queue] = completion.clock;
    }
  std::erase_if(pending_, isRaised);
  return chosen.layers;
}

/// A bit that was set already shows nothing new.
void Interrupts::set(uint32_t bits, const Clock &clock) {
  for (uint32_t fresh = bits & ~status_; fresh != 0; fresh &= fresh - 1)
    causes_[std::countr_zero(fresh)] = clock;
  status_ |= bits;
}

Clock Interrupts::shownBy(uint32_t bits) const {
  Clock clock;
  for (bits &= status_; bits != 0; bits &= bits - 1)
    clock.join(causes_[std::countr_zero(bits)]);
  return clock;
}

Clock Interrupts::shownByLine() const {
  Clock clock = raised_;
  for (uint32_t bits = status_ & ~mask; bits != 0; bits &= bits - 1)
    clock.meet(causes_[std::countr_zero(bits)]);
  for (const Completion &completion : pending_)
    if (completion.bit() & ~mask)
      clock.meet(completion.clock);
  return clock;
}

} // namespace dlac::nvdla::sim
