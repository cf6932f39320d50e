// NVIDIA's compiler puts the items of a batch one behind the other in each buffer, and dlac stacks
// them along the height. That is the same for up to one atom of channels.
#pragma once

#include "ir/Graph.h"

namespace dlac {

/// Makes each output of a batch one item whose channels, padded to whole atoms, are those of all
/// items in turn. Refuses an input whose layouts differ.
void separateBatchItems(Graph &graph, int64_t atomChannels);

} // namespace dlac
