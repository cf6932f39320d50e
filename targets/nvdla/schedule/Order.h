// Orders of the layers: to keep little memory live, and to keep the engines busy.
#pragma once

#include "targets/nvdla/ir/LiveScratch.h"

namespace dlac::nvdla::backend {

/// Of the first layers that are ready, always the one that adds least to the live memory.
LayerOrder greedyOrder(const Network &network);

/// The present order, with the convolutions that can share an input in the buffer side by side.
LayerOrder withSiblingsTogether(const Network &network);

/// The present order, with each layer that needs no SDP as early as it can be. It then runs beside
/// the convolutions that it has passed.
LayerOrder withSideLayersEarly(const Network &network);

} // namespace dlac::nvdla::backend
