#include "nvdla-sim/registers/Bus.h"

namespace dlac::nvdla::sim {

static std::string describe(const BusRange &range) {
  return text(hex(range.sizeBytes), " bytes of ", nameOf(range.domain), " at ", hex(range.address));
}

void Bus::map(const BusRange &range) {
  const uint64_t last = range.address + range.sizeBytes - 1;
  if (range.sizeBytes == 0 || last < range.address)
    refuse(describe(range), " are no range of addresses");
  const auto next = byLastAddress_.lower_bound({range.domain, range.address});
  if (next != byLastAddress_.end() && next->first.first == range.domain &&
      memory_.addressOf({next->second}) <= last)
    refuse(describe(range), " overlap ", memory_.nameOf(next->second));
  const uint16_t id = memory_.add({int64_t(range.sizeBytes), range.domain, range.address});
  byLastAddress_[{range.domain, last}] = id;
}

std::optional<MemoryOffset> Bus::find(MemoryDomain domain, uint64_t address) const {
  const auto found = byLastAddress_.lower_bound({domain, address});
  if (found == byLastAddress_.end() || found->first.first != domain ||
      memory_.addressOf({found->second}) > address)
    return std::nullopt;
  return MemoryOffset{found->second, int64_t(address - memory_.addressOf({found->second}))};
}

DmaExtent Bus::extentOf(const BusRange &range) const {
  const std::optional<MemoryOffset> start = find(range.domain, range.address);
  if (!start || range.sizeBytes > uint64_t(memory_.region(start->memory).size - start->offset))
    refuse("no memory holds the ", describe(range));
  return {*start, int64_t(range.sizeBytes)};
}

} // namespace dlac::nvdla::sim
