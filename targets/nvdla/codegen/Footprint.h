// What a loadable takes from NVIDIA's runtime and Linux driver while it is loaded.
#pragma once

#include "loadable/Config.h"
#include "loadable/Loadable.h"

namespace dlac::nvdla::backend {

struct Footprint {
  /// One for each memory, and one for the device.
  int64_t openFiles = 0;
  int64_t driverBytes = 0;
};

/// The driver hands out pages in powers of two.
int64_t driverBytesFor(int64_t memoryBytes);

Footprint footprintOf(const Loadable &loadable);

/// Refuses a loadable that the stock runtime and driver cannot load.
void requireLoadable(const Loadable &loadable);
/// Refuses one whose memories do not fit the hardware's addresses.
void requireAddressable(const Loadable &loadable, const HardwareConfig &config);

} // namespace dlac::nvdla::backend
