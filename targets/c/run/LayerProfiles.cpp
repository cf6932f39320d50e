#include "targets/c/run/LayerProfiles.h"

#include "ir/Liveness.h"
#include "ir/ops/Movement.h"
#include "support/Progress.h"
#include "support/system/Process.h"

#include <cmath>
#include <cstring>
#include <thread>

namespace dlac::c {
namespace {

/// What the threads read and write together, when each copies more than a cache holds.
double measureBytesPerSecond(int threads) {
  constexpr size_t kBytes = 64 << 20;
  constexpr int kAttempts = 4;
  std::vector<char> from(kBytes, 1), to(kBytes);
  const size_t share = kBytes / size_t(threads);
  double leastSeconds = INFINITY;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double start = nowSeconds();
    std::vector<std::jthread> copiers;
    for (size_t offset = 0; offset + share <= kBytes; offset += share)
      copiers.emplace_back([&, offset] { std::memcpy(&to[offset], &from[offset], share); });
    copiers.clear();
    leastSeconds = std::min(leastSeconds, nowSeconds() - start);
  }
  return 2 * double(kBytes) / leastSeconds;
}

struct Extent {
  int64_t beginBytes, endBytes;
};

int64_t coveredBytes(std::vector<Extent> extents) {
  llvm::sort(extents, [](Extent a, Extent b) { return a.beginBytes < b.beginBytes; });
  int64_t total = 0, reached = 0;
  for (const Extent extent : extents) {
    total += std::max<int64_t>(0, extent.endBytes - std::max(reached, extent.beginBytes));
    reached = std::max(reached, extent.endBytes);
  }
  return total;
}

class Profiler {
public:
  Profiler(const Graph &graph, const NodePlans &plans, const Storage &storage)
      : graph_(graph), plans_(plans), storage_(storage) {
    for (const Node &node : graph.nodes())
      positions_.try_emplace(&node, positions_.size());
  }

  std::vector<LayerProfile> layers(const ProcessorProfile &cpu, ArrayRef<double> seconds) const {
    std::vector<LayerProfile> layers;
    const std::vector<std::vector<Extent>> live = liveExtents();
    for (const Node &node : graph_.nodes()) {
      LayerProfile layer{.name = node.describe(),
                         .detail = text(node.op().name(), " -> ", node.output()->type()),
                         .engine = cpu.name,
                         .seconds = seconds[layers.size()],
                         .liveBytes = coveredBytes(live[layers.size()])};
      addEdges(node, layer);
      addWork(node, cpu, layer);
      layers.push_back(std::move(layer));
    }
    return layers;
  }

private:
  void addEdges(const Node &node, LayerProfile &layer) const {
    for (const Value *input : node.inputs())
      if (input && input->producer())
        layer.sources.push_back(positions_.lookup(input->producer()));
      else if (input && input->isGraphInput())
        layer.inputPorts.push_back(llvm::find(graph_.inputs(), input) - graph_.inputs().begin());
    for (size_t port = 0; port < graph_.outputs().size(); ++port)
      if (graph_.outputs()[port].value->producer() == &node)
        layer.outputPorts.push_back(port);
    for (const Value *result : node.outputs())
      if (!result->name.empty())
        layer.valueNames.push_back(result->name);
  }

  void addWork(const Node &node, const ProcessorProfile &cpu, LayerProfile &layer) const {
    const auto found = plans_.find(&node);
    const Plan *plan = found == plans_.end() ? nullptr : &found->second;
    if (plan ? plan->calls.empty() : node.as<ReshapeOp>() != nullptr)
      return;
    layer.flops = plan ? plan->flops : 0;
    for (size_t index = 0; index < node.inputs().size(); ++index)
      if (node.input(index) && !(plan && plan->updated == index))
        layer.movedBytes += node.input(index)->type().mostBytes();
    for (const Value *result : node.outputs())
      layer.movedBytes += result->type().mostBytes();
    const bool computesLonger =
        layer.flops / cpu.flopsPerSecond >= double(layer.movedBytes) / cpu.bytesPerSecond;
    layer.limit = computesLonger ? Limit::Compute : Limit::Memory;
  }

  /// The parts of the arena that hold something, for each layer.
  std::vector<std::vector<Extent>> liveExtents() const {
    std::vector<std::vector<Extent>> live(positions_.size());
    const Liveness liveness(graph_);
    std::vector<LiveRange> steps;
    for (const Node &node : graph_.nodes())
      steps.push_back(liveness.of(node));
    const auto add = [&](Address address, int64_t bytes, size_t layer, LiveRange range) {
      const int64_t begin = address.offsetBytes.most();
      if (address.space == Address::Space::Arena)
        for (; layer < live.size() && steps[layer].first <= range.last; ++layer)
          live[layer].push_back({begin, std::min(begin + bytes, storage_.arenaBytes)});
    };
    for (const auto &[node, layer] : positions_) {
      if (const auto scratch = storage_.scratch.find(node); scratch != storage_.scratch.end())
        add(scratch->second, plans_.find(node)->second.scratchBytes.most(), layer, steps[layer]);
      for (const Value *result : node->outputs())
        add(storage_.values.lookup(result), result->type().mostBytes(), layer,
            liveness.of(*result));
    }
    return live;
  }

  const Graph &graph_;
  const NodePlans &plans_;
  const Storage &storage_;
  llvm::DenseMap<const Node *, size_t> positions_;
};

} // namespace

Profile profileLayers(const Graph &graph, const NodePlans &plans, const Storage &storage,
                      const Timings &timings, int threads) {
  const ProcessorProfile cpu{.name = "CPU",
                             .flopsPerSecond = timings.peakFlopsPerSecond,
                             .bytesPerSecond =
                                 measureBytesPerSecond(threads > 0 ? threads : availableCpus()),
                             .workingBytes = storage.arenaBytes};
  return {{cpu}, Profiler(graph, plans, storage).layers(cpu, timings.layerSeconds)};
}

} // namespace dlac::c
