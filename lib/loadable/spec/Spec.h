// The files from which NVIDIA's RTL is generated: spec/defs/NAME.spec in nvdla/hw.
#pragma once

#include "loadable/Config.h"

namespace dlac::nvdla {

/// The hardware that the file builds, without a name. Refuses, with the line and the remedy, a file
/// that NVIDIA's build rejects, or whose parts would not fit together.
HardwareConfig parseSpec(StringRef contents);

} // namespace dlac::nvdla
