// When the features in the activation pool are live.
#pragma once

#include "ir/Liveness.h"
#include "targets/nvdla/ir/Network.h"

#include <llvm/ADT/SetVector.h>

namespace dlac::nvdla::backend {

/// Positions in the network's list of layers.
using LayerOrder = std::vector<size_t>;

LayerOrder givenOrder(const Network &network);

/// The features that own the memory in the pool that a layer touches.
llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer);
/// Each layer is a step.
LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order);

} // namespace dlac::nvdla::backend
