// Chooses between direct mode, direct mode with the pooling behind it, and Winograd mode.
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/passes/WinogradHeadroom.h"
#include "targets/nvdla/schedule/ConvPlanner.h"
#include "targets/nvdla/schedule/Schedule.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// Winograd mode rounds its transformed inputs and weights to fp16, which about doubles a layer's
/// error. Errors add as squares, so a third of the layers raise the network's by half. A lookup
/// table costs as many digits and cannot be avoided, so each one counts against that third.
size_t winogradBudget(const Network &network) {
  constexpr int64_t kLeastBudget = 2;
  int64_t convolutions = 0, tables = 0;
  for (const Layer &layer : network.layers) {
    convolutions += layer.as<Convolution>() != nullptr;
    tables +=
        llvm::any_of(layer.steps, [](const SdpStep &step) { return step.lutFunction != nullptr; });
  }
  return size_t(std::max<int64_t>(std::max(convolutions / 3, kLeastBudget) - tables, 0));
}

/// A layer with the pooling that follows it.
struct Pooled {
  Layer layer;
  size_t poolPosition = 0;
  int64_t savedCycles = 0;
};

std::optional<Pooled> withPooling(const Network &network, const Uses &uses, size_t position,
                                  const Settings &settings) {
  const Layer &layer = network.layers[position];
  const auto &readers = uses.readers[layer.output.feature->id];
  if ((!layer.as<Convolution>() && !layer.as<Stream>()) || layer.pooling || layer.isCopy() ||
      readers.size() != 1)
    return std::nullopt;
  const Layer &pool = network.layers[readers.front()];
  if (!pool.pooling || uses.exclusiveWriter(network, pool.input) != position)
    return std::nullopt;

  Pooled pooled{layer, readers.front()};
  pooled.layer.pooling = {pool.pooling->mode, pool.pooling->window2d};
  pooled.layer.output = pool.output;
  if (auto *conv = pooled.layer.as<Convolution>()) {
    const auto plan = conv->window2d.images == pool.pooling->window2d.images
                          ? planConvolution(pooled.layer, settings)
                          : std::nullopt;
    if (!plan)
      return std::nullopt;
    conv->plan = *plan;
  }
  auto cyclesOf = [&](const Layer &one) { return buildSchedule(network, one, settings).cycles(); };
  pooled.savedCycles = cyclesOf(layer) + cyclesOf(pool) - cyclesOf(pooled.layer);
  return pooled.savedCycles > 0 ? std::optional(std::move(pooled)) : std::nullopt;
}

/// The PDP is the slowest engine, and of a strided pooling it then sees only a row for each window.
void poolRowsInSdpIfFaster(const Network &network, Layer &layer, const Settings &settings) {
  if (!canPoolRowsInSdp(layer, network.hardware) || layer.pooling->window2d.rows.stride == 1)
    return;
  const auto cyclesWith = [&](bool rowsInSdp) {
    layer.pooling->hasRowsInSdp = rowsInSdp;
    const Schedule schedule = buildSchedule(network, layer, settings);
    return schedule.cycles() + CostModel::burden(int64_t(schedule.tiles.size()));
  };
  // It no longer runs beside convolutions, so it must gain more than a little.
  const int64_t plain = cyclesWith(false);
  layer.pooling->hasRowsInSdp = cyclesWith(true) < plain - plain / 8;
}

void useWinograd(Layer &layer, const ConvPlan &plan) {
  layer.as<Convolution>()->plan = plan;
  Feature &owner = layer.output.feature->owner();
  if (!inOwner(layer.output).coversAllPixels() || owner.needsDenseRows)
    return;
  owner.storedHeight = roundUp(owner.height, kWinogradBlock);
  owner.storedWidth = roundUp(owner.width, kWinogradBlock);
}

struct WinogradOffer {
  size_t position = 0;
  ConvPlan plan;
  int64_t savedCycles = 0;
};

} // namespace

void chooseModes(Network &network, const Settings &settings) {
  const Uses uses(network);
  std::vector<std::optional<Pooled>> pooled(network.layers.size());
  std::vector<WinogradOffer> offers;
  WinogradHeadroom headroom(network);
  if (settings.uses(Optimization::PoolRows))
    for (Layer &layer : network.layers)
      poolRowsInSdpIfFaster(network, layer, settings);
  for (size_t i = 0; i < network.layers.size(); ++i) {
    Layer &layer = network.layers[i];
    auto *conv = layer.as<Convolution>();
    if (conv) {
      const std::optional<ConvPlan> direct = planConvolution(layer, settings);
      if (!direct)
        refuse("no tiling fits the layer that writes %", layer.output.feature->id,
               "; run nvdla-legalize first");
      conv->plan = *direct;
    }
    if (settings.uses(Optimization::FusePooling))
      pooled[i] = withPooling(network, uses, i, settings);
    const auto plan = conv && settings.uses(Optimization::Winograd) ? planWinograd(layer, settings)
                                                                    : std::nullopt;
    if (!plan)
      continue;
    const int64_t direct = conv->plan.cycles - (pooled[i] ? pooled[i]->savedCycles : 0);
    // A few per cent are not worth the larger weights and the lost digits.
    if (plan->cycles < direct - direct / 12 && headroom.allows(layer))
      offers.push_back({i, *plan, direct - plan->cycles});
  }

  std::ranges::stable_sort(offers, std::greater(), &WinogradOffer::savedCycles);
  offers.resize(std::min(offers.size(), winogradBudget(network)));
  for (const WinogradOffer &offer : offers) {
    useWinograd(network.layers[offer.position], offer.plan);
    pooled[offer.position].reset();
  }
  for (size_t i = 0; i < pooled.size(); ++i)
    if (pooled[i]) {
      network.layers[i] = std::move(pooled[i]->layer);
      network.layers[pooled[i]->poolPosition] = {};
    }
  network.dropEmptiedLayers();
  headroom.apply();
}

} // namespace dlac::nvdla::backend
