// A product with a filter for each image stays one layer while steps are fused into it. An
// operation has one set of weights, so it then becomes a layer for each image.
#include "targets/nvdla/passes/NetworkPasses.h"

namespace dlac::nvdla::backend {

void separateProducts(Network &network, const Settings &) {
  for (Layer &layer : std::exchange(network.layers, {})) {
    const int64_t filters = layer.computedWeights().rows.size;
    for (int64_t image = 0; image < filters; ++image)
      network.layers.push_back(layerOfImage(layer, image));
    if (filters == 0)
      network.layers.push_back(std::move(layer));
  }
}

} // namespace dlac::nvdla::backend
