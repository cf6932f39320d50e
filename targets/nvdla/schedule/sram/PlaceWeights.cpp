// Weights are fetched ahead in the order in which they are needed, each as early as there is room
// for it. So SRAM fills up while layers compute, and drains through those that wait for DRAM.
#include "targets/nvdla/ir/LiveScratch.h"
#include "targets/nvdla/schedule/ConvPlanner.h"
#include "targets/nvdla/schedule/Cost.h"
#include "targets/nvdla/schedule/sram/Cascades.h"
#include "targets/nvdla/schedule/sram/Prefetcher.h"
#include "targets/nvdla/schedule/sram/SramPlan.h"
#include "targets/nvdla/schedule/sram/SramSpace.h"
#include "targets/nvdla/schedule/sram/Stripes.h"

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kLongestLead = 128;

class WeightPlacer {
public:
  WeightPlacer(Network &network, const Settings &settings, bool retiles)
      : network_(network), settings_(settings), retiles_(retiles), space_(settings),
        prefetcher_(settings.hardware) {
    for (const auto &[owner, live] : liveScratch(network, givenOrder(network), Location::Sram))
      space_.take({owner->offsetBytes, network.heldBytes(*owner)}, live);
  }

  void run() {
    Schedule schedule;
    for (const ArrayRef<Layer> layers : cascadesOf(network_)) {
      cascade_ = layers;
      const int64_t step = layers.data() - network_.layers.data();
      const LiveRange steps{step, step + int64_t(layers.size()) - 1};
      for (int64_t position = steps.first; position <= steps.last; ++position)
        if (network_.layers[position].as<Convolution>())
          plan(position, steps);
      scheduleCascade(network_, layers, layers.front().cascade.stripes, settings_, schedule);
      prefetcher_.offerIdleTime(schedule, step);
    }
  }

private:
  void plan(int64_t position, LiveRange steps) {
    Layer &layer = network_.layers[position];
    Convolution &conv = *layer.as<Convolution>();
    conv.prefetch.reset();
    const int64_t fromDram = retile(layer);
    if (!settings_.uses(Optimization::Prefetch) || !settings_.uses(Optimization::Overlap) ||
        !canPrefetch(layer, settings_.hardware))
      return;
    const ConvPlan planForDram = conv.plan;
    conv.prefetch.emplace();
    const int64_t gain = fromDram - retile(layer);
    // Even a layer that hides its fetches leaves more of DRAM to other prefetches without them.
    if (gain + copyingCycles(layer) / 4 > CostModel::prefetchStartUp(settings_.hardware) &&
        prefetch(position, steps))
      return;
    conv.prefetch.reset();
    conv.plan = planForDram;
  }

  bool prefetch(int64_t position, LiveRange steps) {
    Layer &layer = network_.layers[position];
    const int64_t bytes = prefetchedBytes(layer, settings_.hardware);
    auto placeFrom = [&](int64_t step) {
      return space_.find(bytes, {step, steps.last}, limit::kWeightAlignmentBytes);
    };
    int64_t earliest = steps.first;
    while (earliest > std::max<int64_t>(steps.first - kLongestLead, 0) && placeFrom(earliest - 1))
      --earliest;
    if (earliest == steps.first)
      return false;
    Prefetch &prefetch = *layer.as<Convolution>()->prefetch;
    prefetch.offsetBytes = *placeFrom(earliest);
    const std::optional<int64_t> first = prefetcher_.add(layer, earliest);
    if (!first)
      return false;
    prefetch.lead = position - *first;
    space_.take({prefetch.offsetBytes, bytes}, {*first, steps.last});
    return true;
  }

  /// Takes the planner's new plan if it is better, and gives the cycles of the layer's cascade.
  int64_t retile(Layer &layer) {
    ConvPlan &plan = layer.as<Convolution>()->plan;
    const ConvPlan before = plan;
    const int64_t cyclesBefore = cascadeCycles(), copyingBefore = copyingCycles(layer);
    if (!retiles_)
      return cyclesBefore;
    const bool isWinograd = plan.mode == ConvPlan::Mode::Winograd;
    const std::optional<ConvPlan> other =
        (isWinograd ? planWinograd : planConvolution)(layer, settings_);
    // Other chunks of a grouped layer start at other lanes, and fp16 then rounds its sums
    // otherwise.
    if (!other || other->mode != plan.mode || (!layer.isInt8() && other->kernels != plan.kernels))
      return cyclesBefore;
    plan = *other;
    const int64_t stripes = cascade_.front().cascade.stripes;
    if (stripes == 1 || !hasTileOfOnePixel(cascade_, divideIntoStripes(cascade_, stripes)))
      if (const int64_t cycles = cascadeCycles();
          cycles + copyingCycles(layer) <= cyclesBefore + copyingBefore)
        return cycles;
    plan = before;
    return cyclesBefore;
  }

  /// What its prefetch takes of DRAM's time, which other prefetches could use.
  int64_t copyingCycles(const Layer &layer) const {
    const Hardware &hardware = settings_.hardware;
    return layer.as<Convolution>()->prefetch
               ? int64_t(double(prefetchedBytes(layer, hardware)) / hardware.dramBytesPerCycle)
               : 0;
  }

  int64_t cascadeCycles() const {
    Schedule schedule;
    scheduleCascade(network_, cascade_, cascade_.front().cascade.stripes, settings_, schedule);
    return schedule.cycles();
  }

  Network &network_;
  const Settings &settings_;
  bool retiles_;
  SramSpace space_;
  Prefetcher prefetcher_;
  ArrayRef<Layer> cascade_;
};

} // namespace

void planConvolutionsForSram(Network &network, const Settings &settings) {
  WeightPlacer(network, settings, true).run();
}

void planPrefetchesAgain(Network &network, const Settings &settings) {
  WeightPlacer(network, settings, false).run();
}

} // namespace dlac::nvdla::backend
