#include "targets/nvdla/runtime/LayerProfiles.h"

#include "nvdla-sim/timing/Timing.h"
#include "targets/nvdla/ir/LiveScratch.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

Limit limitOf(const sim::LayerTiming &tile) {
  if (tile.bound == "latency")
    return Limit::StartUp;
  return tile.bound == "dram" ? Limit::Memory : Limit::Compute;
}

/// A chain is known by its convolution if it has one, and else by its last engine.
std::string engineOf(const sim::LayerTiming &tile) {
  const Engine first = tile.engines.front().engine;
  return StringRef(name(first == Engine::Conv ? first : tile.engines.back().engine)).upper();
}

void addTimes(const Compiled &compiled, std::vector<LayerProfile> &layers) {
  const Network &network = *compiled.network;
  const Hardware &hardware = network.hardware;
  const sim::Timing timing = sim::estimateTiming(
      compiled.emitted.loadable, {hardware.config, compiled.settings.descriptors},
      {hardware.clockMHz, hardware.dramBytesPerCycle * hardware.clockMHz / 1e3,
       int(hardware.memoryLatency)});
  std::vector<std::map<Limit, int64_t>> cyclesByLimit(layers.size());
  sim::LayerTiming prefetches;
  for (sim::LayerTiming tile : timing.layers) {
    // A prefetch counts for the tile that it runs beside, which ends next.
    tile.cycles += std::exchange(prefetches.cycles, 0);
    tile.dramBytes += std::exchange(prefetches.dramBytes, 0);
    const Layer *source = compiled.emitted.layers[tile.task][tile.firstOperation];
    if (!source) {
      prefetches = tile;
      continue;
    }
    const size_t position = source - network.layers.data();
    LayerProfile &layer = layers[position];
    layer.engine = engineOf(tile);
    layer.seconds += timing.microseconds(tile.cycles) * 1e-6;
    layer.flops += 2 * double(tile.macs);
    layer.movedBytes += tile.dramBytes;
    std::map<Limit, int64_t> &cycles = cyclesByLimit[position];
    if ((cycles[limitOf(tile)] += tile.cycles) > cycles[layer.limit])
      layer.limit = limitOf(tile);
  }
}

void addPorts(ArrayRef<NamedView> ports, const Feature *feature, std::vector<size_t> &positions) {
  for (size_t port = 0; port < ports.size(); ++port)
    if (ports[port].view.feature == feature && !llvm::is_contained(positions, port))
      positions.push_back(port);
}

void addEdges(const Network &network, std::vector<LayerProfile> &layers) {
  const Uses uses(network);
  for (auto [layer, profile] : llvm::zip(network.layers, layers)) {
    for (const Box &box : layer.reads()) {
      for (size_t writer : uses.writers[box.feature->id])
        if (const Span written = network.layers[writer].output.channels;
            written.begin < box.channels.end() && box.channels.begin < written.end())
          profile.sources.push_back(writer);
      addPorts(network.inputs, box.feature, profile.inputPorts);
    }
    addPorts(network.outputs, layer.output.feature, profile.outputPorts);
  }
  for (const NamedView &result : network.results)
    if (const auto &writers = uses.writers[result.view.feature->id]; !writers.empty())
      layers[writers.back()].valueNames.push_back(result.name);
}

void addLiveBytes(const Network &network, std::vector<LayerProfile> &layers) {
  for (const auto &[owner, range] : liveScratch(network, givenOrder(network)))
    for (int64_t position = range.first; position <= range.last; ++position)
      layers[position].liveBytes += network.storedBytes(*owner);
}

} // namespace

Profile profileOf(const Compiled &compiled) {
  const Network &network = *compiled.network;
  const Hardware &hardware = network.hardware;
  const double hertz = hardware.clockMHz * 1e6;
  const ProcessorProfile device{
      .name = hardware.config.name,
      .flopsPerSecond = 2 * double(hardware.config.atomicC * hardware.groupKernels()) * hertz,
      .bytesPerSecond = hardware.dramBytesPerCycle * hertz,
      .isEstimated = true,
      .workingBytes = network.poolBytes};
  std::vector<LayerProfile> layers;
  for (const Layer &layer : network.layers)
    layers.push_back({layer.name, summarize(layer), layer.as<HostSoftmax>() ? "EMU" : "none"});
  addTimes(compiled, layers);
  addEdges(network, layers);
  addLiveBytes(network, layers);
  return {{device}, std::move(layers)};
}

} // namespace dlac::nvdla::backend
