#include "targets/nvdla/schedule/Order.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace dlac::nvdla::backend {
namespace {

/// A gather makes thousands of layers ready at once, and weighing all each time would be quadratic.
constexpr size_t kMostCandidates = 256;

/// How many layers back a layer may be moved.
constexpr size_t kLongestMove = 32;

bool readsResultOf(const Layer &layer, const Layer &other) {
  return llvm::any_of(layer.reads(),
                      [&](const Box &box) { return box.feature == other.output.feature; });
}

/// `passes` gets a layer and those just before it that it does not need, nearest first, and says
/// how many of them it is moved past.
LayerOrder hoisted(const Network &network,
                   llvm::function_ref<size_t(const Layer &, ArrayRef<const Layer *>)> passes) {
  LayerOrder order;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    const Layer &layer = network.layers[i];
    SmallVector<const Layer *> independent;
    for (const size_t earlier : llvm::reverse(order)) {
      const Layer &other = network.layers[earlier];
      if (independent.size() == kLongestMove || readsResultOf(layer, other) ||
          other.as<HostSoftmax>())
        break;
      independent.push_back(&other);
    }
    order.insert(order.end() - int64_t(passes(layer, independent)), i);
  }
  return order;
}

int64_t tapsOf(const Layer &layer) {
  const auto *conv = layer.as<Convolution>();
  return conv ? conv->filter.tapCount() : 0;
}

bool takesInputAtOnce(const Layer &layer) {
  const auto *conv = layer.as<Convolution>();
  return conv && conv->plan.mode == ConvPlan::Mode::Direct && !conv->plan.skipsRows &&
         conv->plan.rows >= layer.output.rows.size &&
         conv->plan.columns >= layer.output.columns.size;
}

} // namespace

LayerOrder withSiblingsTogether(const Network &network) {
  return hoisted(network, [](const Layer &layer, ArrayRef<const Layer *> independent) -> size_t {
    const auto *sibling = llvm::find_if(independent, [&](const Layer *other) {
      return other->input == layer.input && takesInputAtOnce(*other) &&
             tapsOf(*other) == tapsOf(layer);
    });
    return takesInputAtOnce(layer) && sibling != independent.end() ? sibling - independent.begin()
                                                                   : 0;
  });
}

LayerOrder withSideLayersEarly(const Network &network) {
  return hoisted(network, [](const Layer &layer, ArrayRef<const Layer *> independent) -> size_t {
    // The engines work in order, so it stays behind those that use its own.
    const auto *stop = llvm::find_if(independent, [&](const Layer *other) {
      return layer.pooling ? other->pooling.has_value() : other->as<ResponseNorm>() != nullptr;
    });
    return layer.onlyUsesPdp() || layer.as<ResponseNorm>() ? stop - independent.begin() : 0;
  });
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

} // namespace dlac::nvdla::backend
