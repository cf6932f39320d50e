// Orders in which a network's layers may run.
#pragma once

#include "ir/Liveness.h"
#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// Positions in the network's list of layers.
using LayerOrder = std::vector<size_t>;

LayerOrder givenOrder(const Network &network);
/// Of the first layers that are ready, always the one that adds least to the live memory.
LayerOrder greedyOrder(const Network &network);

/// The features that own memory in the activation pool. Each layer is a step.
LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order);

} // namespace dlac::nvdla::backend
