#include "targets/nvdla/ir/LiveScratch.h"

#include <numeric>

namespace dlac::nvdla::backend {

LayerOrder givenOrder(const Network &network) {
  LayerOrder order(network.layers.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer) {
  llvm::SmallSetVector<Feature *, 4> owners;
  SmallVector<Box, 3> boxes = layer.reads();
  boxes.push_back(layer.output);
  for (const Box &box : boxes)
    if (Feature &owner = box.feature->owner(); owner.role == Role::Scratch)
      owners.insert(&owner);
  return owners;
}

LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order) {
  LiveRanges<Feature *> ranges;
  for (int64_t step = 0; step < int64_t(order.size()); ++step)
    for (Feature *owner : scratchOf(network.layers[order[step]]))
      ranges.use(owner, {step, step});
  return ranges;
}

} // namespace dlac::nvdla::backend
