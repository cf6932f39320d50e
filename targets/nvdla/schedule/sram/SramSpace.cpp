#include "targets/nvdla/schedule/sram/SramSpace.h"

namespace dlac::nvdla::backend {

std::optional<int64_t> SramSpace::find(int64_t sizeBytes, LiveRange live,
                                       int64_t alignmentBytes) const {
  int64_t offset = 0;
  for (const Taken &other : taken_) {
    if (offset + sizeBytes <= other.bytes.begin || offset + sizeBytes > capacityBytes_)
      break;
    if (!reusesMemory_ || (other.live.first <= live.last && live.first <= other.live.last))
      offset = std::max(offset, roundUp(other.bytes.end(), alignmentBytes));
  }
  return offset + sizeBytes <= capacityBytes_ ? std::optional(offset) : std::nullopt;
}

void SramSpace::take(Span bytes, LiveRange live) {
  const auto beginOf = [](const Taken &other) { return other.bytes.begin; };
  taken_.insert(std::ranges::upper_bound(taken_, bytes.begin, {}, beginOf), {bytes, live});
}

} // namespace dlac::nvdla::backend
