// Rewrites of the graph, into core operators, that let more of it run on the hardware.
#pragma once

#include "ir/Builder.h"

namespace dlac::nvdla::backend {

Value *moveWeightsRight(Node &node, Builder &builder);
Value *separateBias(Node &node, Builder &builder);
Value *unstackWeights(Node &node, Builder &builder);
bool dropUnusedIndices(Graph &graph);
Value *selectAboveThreshold(Node &node, Builder &builder);

} // namespace dlac::nvdla::backend
