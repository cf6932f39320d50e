#include "nvdla-sim/timing/DriverTimes.h"

#include "nvdla-sim/timing/RegisterCounts.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

/// Writes are posted, and a read goes through both of the register bus's clock crossings.
constexpr double registerWriteCycles = 4, registerReadCycles = 20, interruptCycles = 6;

class TimedDriver {
public:
  explicit TimedDriver(const MemoryPort &port) : config_(port.config), engines_(port) {}

  /// It checks the configuration, and the status and the pointer of each block that it will use.
  void open(const Plan &plan) {
    std::array<int, engineCount + 1> blocks{};
    for (const FusedOperations &layer : plan.layers)
      for (const PlannedOperation &operation : layer.operations)
        blocks[operation.job.index()] =
            std::max(blocks[operation.job.index()], blockCount(operation));
    int reads = config_.registerMap == RegisterMap::Fixed ? 1 : 7;
    for (int count : ArrayRef(blocks).drop_back())
      reads += 2 * count;
    now_ = reads * registerReadCycles + 2 * registerWriteCycles;
  }

  void runTask(ArrayRef<FusedOperations> layers) {
    load(layers);
    while (enableNext() || programNext() || collectNext()) {
    }
  }

  std::vector<DrivenLayer> collected;

private:
  struct LayerState : DrivenLayer {
    size_t unenabled = 0;
    std::optional<double> interruptAt;
    SmallVector<size_t, 2> waiters;
  };

  struct Step {
    const PlannedOperation *operation;
    size_t layer;
    int awaitedLayers = 0;
  };

  /// The counts say how many of the engine's steps have come so far.
  struct Lane {
    std::vector<size_t> steps;
    size_t programmed = 0, enabled = 0, started = 0, collected = 0;
    RegisterCounts registers;
  };

  Lane &laneOf(const PlannedOperation &operation) { return lanes_[operation.job.index()]; }

  void load(ArrayRef<FusedOperations> layers) {
    const size_t firstStep = steps_.size();
    llvm::DenseMap<size_t, size_t> stepOf;
    for (const FusedOperations &layer : layers) {
      for (const PlannedOperation &operation : layer.operations) {
        stepOf[operation.index] = steps_.size();
        laneOf(operation).steps.push_back(steps_.size());
        steps_.push_back({&operation, layers_.size()});
      }
      layers_.push_back({{&layer}, layer.operations.size()});
    }
    // A link on the end of a fetch is taken as one on the completion.
    for (const Step &step : ArrayRef(steps_).drop_front(firstStep))
      for (const Link &link : std::get<Operation>(step.operation->descriptor).consumers)
        if (const auto waiter = stepOf.find(uint16_t(link.index));
            waiter != stepOf.end() && steps_[waiter->second].layer > step.layer &&
            link.event != Event::Programmed && link.event != Event::Enabled) {
          ++steps_[waiter->second].awaitedLayers;
          layers_[step.layer].waiters.push_back(waiter->second);
        }
  }

  void write(const Step &step, int64_t count) {
    layers_[step.layer].registerWrites += count;
    now_ += double(count) * registerWriteCycles;
  }

  bool isDue(const Lane &lane) const {
    if (lane.enabled == lane.programmed)
      return false;
    const Step &step = steps_[lane.steps[lane.enabled]];
    const LayerState &layer = layers_[step.layer];
    // A chain is enabled from its end.
    if (step.awaitedLayers > 0 || step.operation != &layer.layer->operations[layer.unenabled - 1])
      return false;
    const auto *conv = std::get_if<ConvJob>(&step.operation->job);
    if (!conv || lane.collected == lane.enabled)
      return true;
    const ConvOp &running = std::get<ConvJob>(steps_[lane.steps[lane.collected]].operation->job).op;
    return running.dataBank == conv->op.dataBank && running.weightBank == conv->op.weightBank;
  }

  bool enableNext() {
    const auto lane = std::find_if(lanes_.rbegin(), lanes_.rend(),
                                   [&](const Lane &candidate) { return isDue(candidate); });
    if (lane == lanes_.rend())
      return false;
    const Step &step = steps_[lane->steps[lane->enabled++]];
    // The first convolution asks whether the buffer has cleared itself.
    if (engineOf(*step.operation) == Engine::Conv && lane->enabled == 1)
      now_ += registerReadCycles;
    // The pointers have moved on if the next operation is programmed already.
    write(step, int64_t(blockCount(*step.operation)) * (lane->programmed > lane->enabled ? 2 : 1));
    --layers_[step.layer].unenabled;
    layers_[step.layer].enabledAt = now_ - registerWriteCycles;
    return true;
  }

  bool programNext() {
    Lane *first = nullptr;
    for (Lane &lane : lanes_) {
      const size_t busyGroups = lane.programmed - lane.collected;
      if (lane.programmed == lane.steps.size() || busyGroups == 2)
        continue;
      const size_t next = lane.steps[lane.programmed];
      if ((!first || next < first->steps[first->programmed]) &&
          (busyGroups == 0 || !lane.registers.changesLut(*steps_[next].operation)))
        first = &lane;
    }
    if (!first)
      return false;
    const Step &step = steps_[first->steps[first->programmed++]];
    write(step, blockCount(*step.operation) + first->registers.program(*step.operation));
    return true;
  }

  /// The layer that `count` points at in this lane, if it does so in all of that layer's lanes.
  LayerState *frontLayer(Lane &lane, size_t Lane::*count) {
    if (lane.*count == lane.enabled)
      return nullptr;
    const size_t index = steps_[lane.steps[lane.*count]].layer;
    const bool isFront =
        layers_[index].unenabled == 0 &&
        llvm::all_of(layers_[index].layer->operations, [&](const PlannedOperation &operation) {
          const Lane &other = laneOf(operation);
          return steps_[other.steps[other.*count]].layer == index;
        });
    return isFront ? &layers_[index] : nullptr;
  }

  void advance(const LayerState &layer, size_t Lane::*count) {
    for (const PlannedOperation &operation : layer.layer->operations)
      ++(laneOf(operation).*count);
  }

  void startEnabledLayers() {
    for (size_t engine = 0; engine < lanes_.size();)
      if (LayerState *layer = frontLayer(lanes_[engine++], &Lane::started)) {
        layer->interruptAt = engines_.run(*layer->layer, layer->enabledAt);
        advance(*layer, &Lane::started);
        engine = 0;
      }
  }

  bool collectNext() {
    startEnabledLayers();
    LayerState *first = nullptr;
    for (Lane &lane : lanes_)
      if (LayerState *layer = frontLayer(lane, &Lane::collected);
          layer && (!first || layer->interruptAt < first->interruptAt))
        first = layer;
    if (!first)
      return false;
    // It reads the status. If that is too early, it unmasks the interrupt, sleeps and reads again.
    const double interruptAt = first->interruptAt.value_or(0);
    if (interruptAt > now_ + registerReadCycles / 2)
      now_ =
          std::max(now_ + registerReadCycles + registerWriteCycles, interruptAt + interruptCycles);
    now_ += registerReadCycles + registerWriteCycles;
    first->collectedAt = now_;
    advance(*first, &Lane::collected);
    for (size_t waiter : first->waiters)
      --steps_[waiter].awaitedLayers;
    collected.push_back(*first);
    return true;
  }

  const HardwareConfig &config_;
  EngineTimes engines_;
  std::vector<LayerState> layers_;
  std::vector<Step> steps_;
  std::array<Lane, engineCount> lanes_;
  double now_ = 0;
};

} // namespace

std::vector<DrivenLayer> driveLayers(const Plan &plan, const MemoryPort &port) {
  TimedDriver driver(port);
  driver.open(plan);
  for (ArrayRef<FusedOperations> rest = plan.layers; !rest.empty();) {
    // A task that is submitted again follows itself.
    const FusedOperations &first = rest.front();
    const ArrayRef<FusedOperations> task = rest.take_while([&](const FusedOperations &layer) {
      return &layer == &first || (layer.task == first.task &&
                                  layer.operations.front().index != first.operations.front().index);
    });
    if (!std::holds_alternative<EmuJob>(first.operations.front().job))
      driver.runTask(task);
    rest = rest.drop_front(task.size());
  }
  return std::move(driver.collected);
}

} // namespace dlac::nvdla::sim
