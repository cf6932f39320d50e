#include "analysis/LayerTensors.h"

namespace dlac {

LayerTensors findLayerTensors(const Graph &graph) {
  LayerTensors layers;
  for (const Node &node : graph.nodes())
    for (const Value *result : node.outputs())
      if (!result->name.empty() && (layers.empty() || layers.back().layer.name != node.origin.name))
        layers.push_back({node.origin, result->name});
  return layers;
}

} // namespace dlac
