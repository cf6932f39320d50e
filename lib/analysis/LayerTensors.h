// Which tensor each of a model's own layers computes.
#pragma once

#include "ir/Graph.h"

namespace dlac {

struct LayerTensor {
  Origin layer;
  std::string tensor;
};

using LayerTensors = std::vector<LayerTensor>;

/// In order, from a graph as it was imported: passes merge layers. A layer that only hands its
/// operand on has no entry, and one with several results has its first.
LayerTensors findLayerTensors(const Graph &graph);

} // namespace dlac
