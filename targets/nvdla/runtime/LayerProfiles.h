// Sets the simulator's timing estimate of a loadable beside the layers that it was made from.
#pragma once

#include "targets/nvdla/Pipeline.h"

namespace dlac::nvdla::backend {

/// One layer for each of the network's, with all its tiles.
Profile profileOf(const Compiled &compiled);

} // namespace dlac::nvdla::backend
