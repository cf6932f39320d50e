// Which bytes of SRAM are taken in which steps.
#pragma once

#include "ir/Liveness.h"
#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Unlike the pool's planner it has a fixed size, and takes requests in their order of merit.
class SramSpace {
public:
  explicit SramSpace(const Settings &settings)
      : capacityBytes_(settings.hardware.sramBytes),
        reusesMemory_(settings.uses(Optimization::ReuseMemory)) {}

  /// The lowest offset at which so many bytes are free through all of these steps.
  std::optional<int64_t> find(int64_t sizeBytes, LiveRange live, int64_t alignmentBytes) const;
  void take(Span bytes, LiveRange live);

private:
  struct Taken {
    Span bytes;
    LiveRange live;
  };

  int64_t capacityBytes_;
  bool reusesMemory_;
  /// In the order of their offsets.
  std::vector<Taken> taken_;
};

} // namespace dlac::nvdla::backend
