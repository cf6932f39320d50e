// An order of the layers that keeps little memory live.
#pragma once

#include "targets/nvdla/ir/LiveScratch.h"

namespace dlac::nvdla::backend {

/// Of the first layers that are ready, always the one that adds least to the live memory.
LayerOrder greedyOrder(const Network &network);

} // namespace dlac::nvdla::backend
