#include "targets/nvdla/passes/LayerPairs.h"

#include <utility>

namespace dlac::nvdla::backend {

void rewriteLayerPairs(Network &network, PairedBox boxOf, PairRewrite rewrite) {
  const Uses uses(network);
  // They wait until the end, so that the positions in `uses` stay valid.
  std::vector<std::vector<Layer>> ahead(network.layers.size());
  for (size_t i = 0; i < network.layers.size(); ++i) {
    Layer &reader = network.layers[i];
    const Box box = boxOf(reader);
    const std::optional<size_t> writer = box ? uses.exclusiveWriter(network, box) : std::nullopt;
    if (!writer || (ahead[i] = rewrite(network.layers[*writer], reader)).empty())
      continue;
    reader = std::move(ahead[i].back());
    ahead[i].pop_back();
    network.layers[*writer] = {};
  }
  std::vector<Layer> before = std::exchange(network.layers, {});
  for (size_t i = 0; i < before.size(); ++i) {
    std::ranges::move(ahead[i], std::back_inserter(network.layers));
    network.layers.push_back(std::move(before[i]));
  }
  network.dropEmptiedLayers();
}

} // namespace dlac::nvdla::backend
