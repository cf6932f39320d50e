// A convolution overlaps the one before only if both divide the convolution buffer alike, and if
// its first tile reads nothing of the other's last. So the best plans depend on their neighbours.
#pragma once

#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Gives each run of convolutions the banks and tiles that are fastest together.
void planTogether(Network &network, const Settings &settings);

} // namespace dlac::nvdla::backend
