#include "targets/nvdla/schedule/Order.h"

#include <llvm/ADT/SetVector.h>

#include <numeric>
#include <set>

namespace dlac::nvdla::backend {
namespace {

/// A gather makes thousands of layers ready at once, and weighing all each time would be quadratic.
constexpr size_t kMostCandidates = 256;

/// The features in the pool that a layer touches.
llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer) {
  llvm::SmallSetVector<Feature *, 4> owners;
  SmallVector<Box, 3> boxes = layer.reads();
  boxes.push_back(layer.output);
  for (const Box &box : boxes)
    if (Feature &owner = box.feature->owner(); owner.role == Role::Scratch)
      owners.insert(&owner);
  return owners;
}

} // namespace

LayerOrder givenOrder(const Network &network) {
  LayerOrder order(network.layers.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

LayerOrder greedyOrder(const Network &network) {
  const Uses uses(network);
  const std::vector<Layer> &layers = network.layers;
  std::vector<size_t> awaited(layers.size());
  std::vector<int> usersLeft(network.features.size());
  std::vector<bool> isLive(network.features.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < layers.size(); ++i) {
    for (const Box &box : layers[i].reads())
      awaited[i] += uses.writers[box.feature->id].size();
    for (const Feature *owner : scratchOf(layers[i]))
      ++usersLeft[owner->id];
    if (awaited[i] == 0)
      ready.insert(i);
  }
  auto growthBytes = [&](size_t i) {
    int64_t bytes = 0;
    for (const Feature *owner : scratchOf(layers[i]))
      bytes += network.storedBytes(*owner) * (!isLive[owner->id] - (usersLeft[owner->id] == 1));
    return bytes;
  };
  LayerOrder order;
  while (!ready.empty()) {
    const auto last = std::next(ready.begin(), int64_t(std::min(ready.size(), kMostCandidates)));
    const size_t next =
        ready.extract(std::ranges::min_element(ready.begin(), last, {}, growthBytes)).value();
    order.push_back(next);
    for (const Feature *owner : scratchOf(layers[next])) {
      isLive[owner->id] = true;
      --usersLeft[owner->id];
    }
    for (size_t reader : uses.readers[layers[next].output.feature->id])
      if (--awaited[reader] == 0)
        ready.insert(reader);
  }
  return order;
}

LiveRanges<Feature *> liveScratch(const Network &network, const LayerOrder &order) {
  LiveRanges<Feature *> ranges;
  for (int64_t step = 0; step < int64_t(order.size()); ++step)
    for (Feature *owner : scratchOf(network.layers[order[step]]))
      ranges.use(owner, {step, step});
  return ranges;
}

} // namespace dlac::nvdla::backend
