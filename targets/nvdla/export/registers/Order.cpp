#include "targets/nvdla/export/registers/Order.h"

#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <optional>

namespace dlac::nvdla::exporter {
namespace {

int64_t elementsOf(const DataCube &cube) {
  return int64_t(cube.width) * cube.height * cube.channel;
}

/// Only how they compare matters.
struct RoughCycles {
  const HardwareConfig &config;

  int64_t operator()(const ConvOp &op) const {
    const int64_t steps = int64_t(op.dst.width) * op.dst.height * op.batch * op.kernelWidthCsc *
                          op.kernelHeightCsc * ceilDiv(op.kernelChannelCsc, config.atomicC) *
                          ceilDiv(op.dst.channel, config.atomicK);
    return std::max<int64_t>(steps, op.weights.size / config.memoryBusBytes);
  }
  int64_t operator()(const SdpOp &op) const { return elementsOf(op.src) / config.sdpXThroughput; }
  int64_t operator()(const PdpOp &op) const {
    // A copy to SRAM is sized to end before the layer that it runs beside.
    const bool isPrefetch = op.src.type == Location::Dram && op.dst.type == Location::Sram &&
                            op.poolWidth == 0 && op.poolHeight == 0;
    return isPrefetch ? 0 : elementsOf(op.src) / config.pdpThroughput;
  }
  int64_t operator()(const CdpOp &op) const { return elementsOf(op.src) / config.cdpThroughput; }
  int64_t operator()(const RubikOp &op) const { return op.src.size / config.atomBytes; }
  int64_t operator()(const BdmaOp &op) const {
    int64_t bytes = 0;
    for (const BdmaTransfer &transfer : ArrayRef(op.transfers.data(), op.numTransfers))
      bytes += int64_t(transfer.lineSize) * transfer.lineRepeat * transfer.surfaceRepeat;
    return bytes / config.memoryBusBytes;
  }
};

bool isFedOnTheFly(const Operation &operation) {
  if (const auto *sdp = std::get_if<SdpOp>(&operation.op))
    return sdp->src.type == Location::OnTheFly;
  const auto *pdp = std::get_if<PdpOp>(&operation.op);
  return pdp && pdp->src.type == Location::OnTheFly;
}

bool feedsOnTheFly(const Operation &operation) {
  const auto *sdp = std::get_if<SdpOp>(&operation.op);
  return sdp ? sdp->dst.type == Location::OnTheFly : operation.engine() == Engine::Conv;
}

/// An engine's operations. Each count says how many of them have reached that stage.
struct EngineQueue {
  std::vector<size_t> operations;
  size_t programmed = 0, enabled = 0, completed = 0;
  int16_t loadedLut = none;
  int64_t idleSince = 0;
};

class Orderer {
public:
  Orderer(const DlaProgram &task, const HardwareConfig &config)
      : operations_(task.operations), config_(config), states_(operations_.size()) {
    for (int engine = 0; engine < engineCount; ++engine)
      for (int index = task.network.opHead[engine]; index != none;
           index = operations_[index].consumers[engine].index) {
        queues_[engine].operations.push_back(index);
        states_[index].awaitedSignals = operations_[index].dependencyCount;
      }
  }

  /// Enabling comes first, since an engine may be waiting for it. Programming fills the time
  /// before the next wait.
  std::vector<Action> run() {
    while (enableOne() || programOne() || awaitOne()) {
    }
    for (const EngineQueue &queue : queues_)
      if (queue.completed < queue.operations.size())
        refuse("operation ", queue.operations[queue.completed],
               " waits for a later one of its engine, so no fixed order can run it");
    return std::move(actions_);
  }

private:
  struct OperationState {
    int awaitedSignals = 0;
    int64_t enabledAt = 0;
    bool hasFetched = false;
  };

  void signal(size_t index, Event event) {
    const Operation &operation = operations_[index];
    for (const Link &link :
         llvm::concat<const Link>(operation.consumers, ArrayRef(operation.fusedParent)))
      if (link.index != none && link.event == event)
        --states_[link.index].awaitedSignals;
  }

  /// The operation in the engine's other register group, if it has not completed.
  const Operation *unfinishedBefore(const EngineQueue &queue, size_t position) const {
    return position > queue.completed ? &operations_[queue.operations[position - 1]] : nullptr;
  }

  bool canEnable(const EngineQueue &queue) const {
    if (queue.enabled == queue.programmed ||
        states_[queue.operations[queue.enabled]].awaitedSignals > 0)
      return false;
    // NVIDIA's C model can hang if the buffer is divided anew under a running convolution.
    const Operation *before = unfinishedBefore(queue, queue.enabled);
    const auto *running = before ? std::get_if<ConvOp>(&before->op) : nullptr;
    const auto *next = std::get_if<ConvOp>(&operations_[queue.operations[queue.enabled]].op);
    return !running ||
           (running->dataBank == next->dataBank && running->weightBank == next->weightBank);
  }

  bool enableOne() {
    // Downstream engines first.
    for (EngineQueue &queue : llvm::reverse(queues_))
      if (canEnable(queue)) {
        const size_t index = queue.operations[queue.enabled++];
        states_[index].enabledAt = now_;
        actions_.push_back({Action::Kind::Enable, {index}});
        signal(index, Event::Enabled);
        return true;
      }
    return false;
  }

  bool canProgram(const EngineQueue &queue) const {
    constexpr size_t registerGroups = 2;
    if (queue.programmed == std::min(queue.operations.size(), queue.completed + registerGroups))
      return false;
    const Operation &next = operations_[queue.operations[queue.programmed]];
    const Operation *before = unfinishedBefore(queue, queue.programmed);
    if (!before)
      return true;
    // BDMA has no groups, but one queue of transfers, and a launch starts all that are in it.
    if (const auto *bdma = std::get_if<BdmaOp>(&next.op))
      return queue.enabled == queue.programmed &&
             bdma->numTransfers + std::get<BdmaOp>(before->op).numTransfers <= maxBdmaTransfers;
    // Both groups share one LUT.
    return lutIndexOf(next) == none || lutIndexOf(next) == queue.loadedLut;
  }

  bool programOne() {
    EngineQueue *first = nullptr;
    for (EngineQueue &queue : queues_)
      if (canProgram(queue) &&
          (!first || queue.operations[queue.programmed] < first->operations[first->programmed]))
        first = &queue;
    if (!first)
      return false;
    const size_t index = first->operations[first->programmed++];
    if (lutIndexOf(operations_[index]) != none)
      first->loadedLut = lutIndexOf(operations_[index]);
    actions_.push_back({Action::Kind::Program, {index}});
    signal(index, Event::Programmed);
    return true;
  }

  struct RunningChain {
    SmallVector<size_t, 3> operations;
    int64_t end = 0;
  };

  /// Nothing unless a chain starts on this engine, and all of it is enabled and next in line.
  std::optional<RunningChain> runningChain(int engine) const {
    RunningChain chain;
    int64_t start = 0, cycles = 0;
    do {
      const EngineQueue &queue = queues_[engine++];
      if (queue.completed == queue.enabled)
        return std::nullopt;
      const size_t index = queue.operations[queue.completed];
      if (isFedOnTheFly(operations_[index]) == chain.operations.empty())
        return std::nullopt;
      chain.operations.push_back(index);
      start = std::max({start, queue.idleSince, states_[index].enabledAt});
      cycles = std::max(cycles, std::visit(RoughCycles{config_}, operations_[index].op));
    } while (feedsOnTheFly(operations_[chain.operations.back()]));
    chain.end = start + cycles;
    return chain;
  }

  bool awaitFetch(size_t index) {
    const auto isOnFetch = [](const Link &link) {
      return link.index != none && link.event >= Event::WeightsFetched;
    };
    if (operations_[index].engine() != Engine::Conv ||
        llvm::none_of(operations_[index].consumers, isOnFetch) ||
        std::exchange(states_[index].hasFetched, true))
      return false;
    actions_.push_back({Action::Kind::AwaitFetch, {index}});
    signal(index, Event::WeightsFetched);
    signal(index, Event::DataFetched);
    return true;
  }

  bool awaitOne() {
    std::optional<RunningChain> first;
    for (int engine = 0; engine < engineCount; ++engine)
      if (auto chain = runningChain(engine); chain && (!first || chain->end < first->end))
        first = std::move(chain);
    if (!first)
      return false;
    if (awaitFetch(first->operations.front()))
      return true;
    now_ = std::max(now_, first->end);
    actions_.push_back({Action::Kind::AwaitCompletion, first->operations});
    for (size_t index : first->operations) {
      EngineQueue &queue = queues_[size_t(operations_[index].engine())];
      ++queue.completed;
      queue.idleSince = first->end;
      signal(index, Event::Completed);
    }
    return true;
  }

  const std::vector<Operation> &operations_;
  const HardwareConfig &config_;
  std::vector<OperationState> states_;
  std::array<EngineQueue, engineCount> queues_;
  std::vector<Action> actions_;
  int64_t now_ = 0;
};

} // namespace

std::vector<Action> orderActions(const DlaProgram &task, const HardwareConfig &config) {
  return Orderer(task, config).run();
}

int16_t lutIndexOf(const Operation &operation) {
  const auto *sdp = std::get_if<SdpOp>(&operation.op);
  const auto *cdp = std::get_if<CdpOp>(&operation.op);
  return std::max(sdp ? sdp->lutIndex : cdp ? cdp->lutIndex : none, none);
}

} // namespace dlac::nvdla::exporter
