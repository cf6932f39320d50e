// Places buffers in one arena so that those alive together do not overlap.
#pragma once

#include "ir/Liveness.h"

namespace dlac {

struct LiveBuffer {
  int64_t sizeBytes = 0;
  LiveRange live;
};

struct MemoryPlan {
  /// One for each buffer.
  std::vector<int64_t> offsetBytes;
  int64_t arenaBytes = 0;
  /// The most bytes alive at one step, which no plan can beat.
  int64_t peakLiveBytes = 0;
};

MemoryPlan planMemory(ArrayRef<LiveBuffer> buffers, int64_t alignmentBytes);

} // namespace dlac
