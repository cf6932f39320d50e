// When the scratch features are live.
#pragma once

#include "ir/Liveness.h"
#include "targets/nvdla/ir/Network.h"

#include <llvm/ADT/SetVector.h>

namespace dlac::nvdla::backend {

/// A burst on the widest memory bus.
constexpr int64_t kFeatureAlignmentBytes = 64;

/// Positions in the network's list of layers.
using LayerOrder = std::vector<size_t>;

LayerOrder givenOrder(const Network &network);

/// The scratch features that own what a layer touches in this memory.
llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer, Location memory = Location::Dram);
/// Each layer is a step. What a cascade touches is live through all of its steps.
LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order,
                                  Location memory = Location::Dram);

} // namespace dlac::nvdla::backend
