#include "targets/nvdla/schedule/Order.h"

#include <set>

namespace dlac::nvdla::backend {
namespace {

/// A gather makes thousands of layers ready at once, and weighing all each time would be quadratic.
constexpr size_t kMostCandidates = 256;

} // namespace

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

} // namespace dlac::nvdla::backend
