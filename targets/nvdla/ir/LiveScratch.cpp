#include "targets/nvdla/ir/LiveScratch.h"

#include <numeric>

namespace dlac::nvdla::backend {

LayerOrder givenOrder(const Network &network) {
  LayerOrder order(network.layers.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer, Location memory) {
  llvm::SmallSetVector<Feature *, 4> owners;
  SmallVector<Box, 3> boxes = layer.reads();
  boxes.push_back(layer.output);
  for (const Box &box : boxes)
    if (Feature &owner = box.feature->owner();
        owner.role == Role::Scratch && owner.memory == memory)
      owners.insert(&owner);
  return owners;
}

LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order,
                                  Location memory) {
  LiveRanges<Feature *> ranges;
  LiveRange cascade{0, -1};
  for (int64_t step = 0; step < int64_t(order.size()); ++step) {
    const Layer &layer = network.layers[order[step]];
    if (step > cascade.last)
      cascade = {step, step + layer.cascade.layers - 1};
    for (Feature *owner : scratchOf(layer, memory))
      ranges.use(owner, cascade);
  }
  return ranges;
}

} // namespace dlac::nvdla::backend
