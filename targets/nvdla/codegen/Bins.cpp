#include "targets/nvdla/codegen/Bins.h"

#include "targets/nvdla/codegen/Footprint.h"
#include "targets/nvdla/ir/Hardware.h"

#include <bit>
#include <numeric>

namespace dlac::nvdla::backend {

Bins packIntoBins(ArrayRef<int64_t> blockBytes, int64_t alignmentBytes) {
  // What is left below this is not worth another open file.
  constexpr int64_t kLeastBinBytes = 1 << 20;
  auto bytesOf = [&](size_t block) { return roundUp(blockBytes[block], alignmentBytes); };
  std::vector<size_t> rest(blockBytes.size());
  std::iota(rest.begin(), rest.end(), 0);
  std::ranges::stable_sort(rest, std::greater(), bytesOf);
  int64_t restBytes = 0;
  for (const size_t block : rest)
    restBytes += bytesOf(block);

  Bins bins{std::vector<Bins::Place>(blockBytes.size())};
  while (!rest.empty()) {
    const int64_t filled = std::clamp(int64_t(std::bit_floor(uint64_t(restBytes))), kLeastBinBytes,
                                      driver::kLargestMemoryBytes);
    const int64_t room = std::max(filled, driverBytesFor(bytesOf(rest.front())));
    int64_t used = 0;
    for (const size_t block : std::exchange(rest, {}))
      if (used + bytesOf(block) <= room)
        bins.places[block] = {bins.sizeBytes.size(), std::exchange(used, used + bytesOf(block))};
      else
        rest.push_back(block);
    bins.sizeBytes.push_back(used);
    restBytes -= used;
  }
  return bins;
}

} // namespace dlac::nvdla::backend
