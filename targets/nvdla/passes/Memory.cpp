// The order of the layers and the offsets of the features: together they set the pool's size.
#include "passes/MemoryPlanner.h"
#include "targets/nvdla/passes/NetworkPasses.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <numeric>
#include <set>

namespace dlac::nvdla::backend {
namespace {

/// A burst on the widest memory bus.
constexpr int64_t kFeatureAlignmentBytes = 64;

/// A gather makes thousands of layers ready at once, and weighing all each time would be quadratic.
constexpr size_t kMostCandidates = 256;

using Order = std::vector<size_t>;

/// The features in the pool that a layer touches.
llvm::SmallSetVector<Feature *, 4> scratchOf(const Layer &layer) {
  llvm::SmallSetVector<Feature *, 4> owners;
  SmallVector<Box, 3> regions = layer.reads();
  regions.push_back(layer.output);
  for (const Box &box : regions)
    if (Feature &owner = box.feature->owner(); owner.role == Role::Scratch)
      owners.insert(&owner);
  return owners;
}

Order givenOrder(const Network &network) {
  Order order(network.layers.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

struct Allocation {
  std::vector<Feature *> features;
  MemoryPlan plan;
};

MemoryPlan sideBySide(ArrayRef<LiveBuffer> buffers) {
  MemoryPlan plan;
  for (const LiveBuffer &buffer : buffers) {
    plan.offsetBytes.push_back(plan.arenaBytes);
    plan.arenaBytes += roundUp(buffer.sizeBytes, kFeatureAlignmentBytes);
  }
  return plan;
}

/// What the plan puts past the driver's largest memory is planned anew behind the rest. So no
/// buffer crosses the seam, and the pool can be cut there.
MemoryPlan withSeams(ArrayRef<LiveBuffer> buffers, bool reusesMemory) {
  MemoryPlan plan =
      reusesMemory ? planMemory(buffers, kFeatureAlignmentBytes) : sideBySide(buffers);
  std::vector<size_t> positions;
  std::vector<LiveBuffer> beyond;
  int64_t seam = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const int64_t end = plan.offsetBytes[i] + roundUp(buffers[i].sizeBytes, kFeatureAlignmentBytes);
    if (end <= driver::kLargestMemoryBytes) {
      seam = std::max(seam, end);
    } else {
      positions.push_back(i);
      beyond.push_back(buffers[i]);
    }
  }
  if (beyond.empty() || seam == 0)
    return plan;
  const MemoryPlan rest = withSeams(beyond, reusesMemory);
  for (auto [position, offset] : llvm::zip(positions, rest.offsetBytes))
    plan.offsetBytes[position] = seam + offset;
  plan.arenaBytes = seam + rest.arenaBytes;
  return plan;
}

Allocation allocate(const Network &network, const Order &order, bool reusesMemory) {
  llvm::MapVector<Feature *, LiveBuffer> lives;
  for (int64_t step = 0; step < int64_t(order.size()); ++step)
    for (Feature *owner : scratchOf(network.layers[order[step]]))
      lives.insert({owner, {network.storedBytes(*owner), step}}).first->second.lastStep = step;
  Allocation allocation;
  std::vector<LiveBuffer> buffers;
  for (const auto &[owner, buffer] : lives) {
    allocation.features.push_back(owner);
    buffers.push_back(buffer);
  }
  allocation.plan = withSeams(buffers, reusesMemory);
  return allocation;
}

/// Of the first layers that are ready, always the one that adds least to the live memory.
Order greedyOrder(const Network &network) {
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
  Order order;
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

} // namespace

void scheduleLayers(Network &network, const Settings &settings) {
  if (!settings.uses(Optimization::Schedule))
    return;
  const Order order = greedyOrder(network);
  if (allocate(network, order, true).plan.arenaBytes >=
      allocate(network, givenOrder(network), true).plan.arenaBytes)
    return;
  std::vector<Layer> before = std::exchange(network.layers, {});
  for (size_t i : order)
    network.layers.push_back(std::move(before[i]));
}

void allocateMemory(Network &network, const Settings &settings) {
  const Allocation allocation =
      allocate(network, givenOrder(network), settings.uses(Optimization::ReuseMemory));
  for (auto [feature, offset] : llvm::zip(allocation.features, allocation.plan.offsetBytes))
    feature->offsetBytes = offset;
  network.poolBytes = allocation.plan.arenaBytes;
}

} // namespace dlac::nvdla::backend
