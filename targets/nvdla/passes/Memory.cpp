// The order of the layers and the offsets of the features: together they set the pool's size.
#include "passes/MemoryPlanner.h"
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/Order.h"
#include "targets/nvdla/schedule/overlap/Pipelining.h"
#include "targets/nvdla/schedule/sram/SramPlan.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

int64_t alignmentOf(const Feature &feature) {
  return feature.holdsWeights ? limit::kWeightAlignmentBytes : kFeatureAlignmentBytes;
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

MemoryPlan inOnePiece(ArrayRef<LiveBuffer> buffers, bool reusesMemory) {
  return reusesMemory ? planMemory(buffers, kFeatureAlignmentBytes) : sideBySide(buffers);
}

/// What the plan puts past the driver's largest memory is planned anew behind the rest. So no
/// buffer crosses the seam, and the pool can be divided there.
MemoryPlan withSeams(ArrayRef<LiveBuffer> buffers, bool reusesMemory) {
  MemoryPlan plan = inOnePiece(buffers, reusesMemory);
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

Allocation allocate(const Network &network, const LayerOrder &order, bool reusesMemory) {
  Allocation allocation;
  std::vector<LiveBuffer> buffers;
  for (const auto &[owner, range] : liveScratch(network, order)) {
    allocation.features.push_back(owner);
    buffers.push_back(
        {network.storedBytes(*owner) + alignmentOf(*owner) - kFeatureAlignmentBytes, range});
  }
  allocation.plan =
      (network.hardware.isUnderLinux() ? withSeams : inOnePiece)(buffers, reusesMemory);
  return allocation;
}

/// Takes the order if its pool is smaller than so many eighths of the present one.
void reorder(Network &network, const LayerOrder &order, int64_t eighths) {
  const LayerOrder given = givenOrder(network);
  if (order == given || 8 * allocate(network, order, true).plan.arenaBytes >=
                            eighths * allocate(network, given, true).plan.arenaBytes)
    return;
  std::vector<Layer> before = std::exchange(network.layers, {});
  for (size_t i : order)
    network.layers.push_back(std::move(before[i]));
}

} // namespace

Schedule scheduleLayers(Network &network, const Settings &settings) {
  clearSramPlan(network);
  if (settings.uses(Optimization::Schedule)) {
    reorder(network, greedyOrder(network), 8);
    // Speed is worth a quarter more memory.
    if (settings.uses(Optimization::DataReuse))
      reorder(network, withSiblingsTogether(network), 10);
    if (settings.uses(Optimization::Overlap))
      reorder(network, withSideLayersEarly(network), 10);
  }
  if (settings.hardware.sramBytes > 0) {
    placeFeaturesInSram(network, settings);
    planConvolutionsForSram(network, settings);
  }
  if (settings.uses(Optimization::Pipeline)) {
    planTogether(network, settings);
    // Other tiles leave DRAM idle at other times.
    if (settings.hardware.sramBytes > 0)
      planPrefetchesAgain(network, settings);
  }
  Schedule schedule = buildSchedule(network, settings);
  verifySchedule(network, schedule);
  return schedule;
}

void allocateMemory(Network &network, const Settings &settings) {
  const Allocation allocation =
      allocate(network, givenOrder(network), settings.uses(Optimization::ReuseMemory));
  for (auto [feature, offset] : llvm::zip(allocation.features, allocation.plan.offsetBytes))
    feature->offsetBytes = roundUp(offset, alignmentOf(*feature));
  network.poolBytes = allocation.plan.arenaBytes;
}

} // namespace dlac::nvdla::backend
