// Rewrites of the graph, into core operators, that let more of it run on the hardware.
#pragma once

#include "passes/Pass.h"

namespace dlac::nvdla::backend {

ArrayRef<Pass> rewrites();

} // namespace dlac::nvdla::backend
