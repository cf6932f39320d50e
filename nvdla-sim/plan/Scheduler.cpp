#include "nvdla-sim/plan/Scheduler.h"

#include <llvm/ADT/STLExtras.h>

#include <deque>

namespace dlac::nvdla::sim {
namespace {

constexpr size_t registerGroups = 2;

bool readsOnTheFly(const Operation &operation) {
  const auto *sdp = std::get_if<SdpOp>(&operation.op);
  const auto *pdp = std::get_if<PdpOp>(&operation.op);
  return (sdp && sdp->src.type == Location::OnTheFly) ||
         (pdp && pdp->src.type == Location::OnTheFly);
}

bool writesOnTheFly(const Operation &operation) {
  const auto *sdp = std::get_if<SdpOp>(&operation.op);
  return operation.engine() == Engine::Conv || (sdp && sdp->dst.type == Location::OnTheFly);
}

int lutIndexOf(const Operation &operation) {
  const auto *sdp = std::get_if<SdpOp>(&operation.op);
  const auto *cdp = std::get_if<CdpOp>(&operation.op);
  return sdp ? sdp->lutIndex : cdp ? cdp->lutIndex : none;
}

SmallVector<Link, engineCount + 1> linksOf(const Operation &operation) {
  SmallVector<Link, engineCount + 1> links(operation.consumers.begin(), operation.consumers.end());
  links.push_back(operation.fusedParent);
  llvm::erase_if(links, [](const Link &link) { return link.index == none; });
  return links;
}

class Scheduler {
public:
  Scheduler(const DlaProgram &program, ArrayRef<std::string> labels,
            std::vector<std::string> &warnings)
      : program_(program), operations_(program.operations), labels_(labels), warnings_(warnings),
        states_(operations_.size()) {}

  std::vector<FusedChain> run() {
    checkGraph();
    for (int engine = 0; engine < engineCount; ++engine) {
      queues_[engine].next = program_.network.opHead[engine];
      for (size_t group = 0; group < registerGroups; ++group)
        submitNext(engine, {});
    }
    std::vector<FusedChain> chains;
    for (size_t completed = 0; completed < operations_.size(); completed += chains.back().size())
      chains.push_back(runChain(nextChain()));
    return chains;
  }

private:
  enum class Stage { Waiting, Pending, Programmed, Enabled, Completed };

  struct OperationState {
    Stage stage = Stage::Waiting;
    int awaitedSignals = 0, namingLinks = 0;
    Clock clock;
  };

  struct Queue {
    int next = none;
    std::deque<size_t> groups; ///< The operations that hold a register group, oldest first.
  };

  void warn(size_t index, const std::string &message) {
    warnings_.push_back(text(labels_[index], ": ", message));
  }

  bool isOfEngine(int index, int engine) const {
    return index >= 0 && size_t(index) < operations_.size() &&
           int(operations_[index].engine()) == engine;
  }

  void checkLink(size_t index, const Link &link, int engine, StringRef field) {
    if (link.index == none)
      return;
    if (!isOfEngine(link.index, engine))
      refuse(labels_[index], ": ", field, " names operation ", link.index, ", which is no ",
             name(Engine(engine)), " operation of this task");
    const bool isConv = operations_[index].engine() == Engine::Conv;
    if (link.event >= Event::Completed &&
        link.event <= (isConv ? Event::DataFetched : Event::Enabled))
      ++states_[link.index].namingLinks;
  }

  void checkGraph() {
    const NetworkDescriptor &network = program_.network;
    if (network.numRois != 1 || network.dynamicRoi)
      refuse("num_rois must be 1 and dynamic_roi 0: regions of interest are not simulated");
    for (int engine = 0; engine < engineCount; ++engine)
      if (network.opHead[engine] != none && !isOfEngine(network.opHead[engine], engine))
        refuse("op_head names operation ", network.opHead[engine], ", which is no ",
               name(Engine(engine)), " operation of this task");
    for (size_t index = 0; index < operations_.size(); ++index) {
      const Operation &operation = operations_[index];
      for (int engine = 0; engine < engineCount; ++engine)
        checkLink(index, operation.consumers[engine], engine, text("consumers[", engine, "]"));
      checkLink(index, operation.fusedParent, int(operation.engine()) - 1, "fused_parent");
      states_[index].awaitedSignals = operation.dependencyCount;
    }
    for (size_t index = 0; index < operations_.size(); ++index)
      if (states_[index].awaitedSignals < states_[index].namingLinks)
        warn(index, describeCount(index));
  }

  std::string describeCount(size_t index) const {
    return text("dependency_count is ", operations_[index].dependencyCount, " but ",
                states_[index].namingLinks, " links name it");
  }

  void raise(size_t index, Event event, const Clock &clock) {
    for (const Link &link : linksOf(operations_[index])) {
      OperationState &target = states_[link.index];
      if (link.event != event || target.awaitedSignals == 0)
        continue;
      target.clock.join(clock);
      --target.awaitedSignals;
      enableIfDue(link.index);
    }
  }

  void enableIfDue(size_t index) {
    OperationState &state = states_[index];
    if (state.stage != Stage::Programmed || state.awaitedSignals != 0)
      return;
    state.stage = Stage::Enabled;
    raise(index, Event::Enabled, state.clock);
  }

  /// The firmware programs at once or when the engine next completes, so `clock` is all it knows.
  void program(size_t index, const Clock &clock) {
    states_[index].clock.join(clock);
    raise(index, Event::Programmed, clock);
    states_[index].stage = Stage::Programmed;
    enableIfDue(index);
  }

  /// An engine has a single LUT, which cannot change under the operation before.
  bool mustWaitFor(size_t index, size_t before) const {
    const int mine = lutIndexOf(operations_[index]), other = lutIndexOf(operations_[before]);
    return mine >= 0 && other >= 0 && mine != other;
  }

  void submitNext(int engine, const Clock &clock) {
    Queue &queue = queues_[engine];
    if (queue.next == none)
      return;
    const size_t index = queue.next;
    if (states_[index].stage != Stage::Waiting)
      refuse(labels_[index], ": deadlock: the ", name(Engine(engine)), " queue leads back to it");
    states_[index].stage = Stage::Pending;
    queue.next = operations_[index].consumers[engine].index;
    queue.groups.push_back(index);
    if (queue.groups.size() == 1 || !mustWaitFor(index, queue.groups.front()))
      program(index, clock);
  }

  std::optional<size_t> enabledHead(int engine) const {
    const std::deque<size_t> &groups = queues_[engine].groups;
    if (groups.empty() || states_[groups.front()].stage != Stage::Enabled)
      return std::nullopt;
    return groups.front();
  }

  /// Empty unless a whole chain that starts on this engine is enabled.
  SmallVector<size_t, 3> chainFrom(int engine) const {
    SmallVector<size_t, 3> chain;
    do {
      const std::optional<size_t> index = enabledHead(engine++);
      if (!index || readsOnTheFly(operations_[*index]) == chain.empty())
        return {};
      chain.push_back(*index);
    } while (writesOnTheFly(operations_[chain.back()]));
    return chain;
  }

  SmallVector<size_t, 3> nextChain() const {
    SmallVector<size_t, 3> earliest;
    for (int engine = 0; engine < engineCount; ++engine)
      if (const auto chain = chainFrom(engine);
          !chain.empty() && (earliest.empty() || chain.front() < earliest.front()))
        earliest = chain;
    if (earliest.empty())
      refuseDeadlock();
    return earliest;
  }

  FusedChain runChain(ArrayRef<size_t> members) {
    FusedChain chain;
    Clock started;
    for (size_t index : members) {
      const Operation &operation = operations_[index];
      const Link &parent = operation.fusedParent;
      if (!chain.empty() &&
          (size_t(parent.index) != chain.back().index || parent.event != Event::Enabled))
        warn(index, text("fused_parent must signal ", labels_[chain.back().index],
                         " on ENABLED, or that may start before this"));
      chain.push_back(clocks_.start(index, operation.engine(), states_[index].clock, started));
    }
    for (size_t index : members)
      complete(index, started);
    return chain;
  }

  void complete(size_t index, Clock &clock) {
    const int engine = int(operations_[index].engine());
    Queue &queue = queues_[engine];
    clocks_.complete(Engine(engine), clock);
    if (engine == int(Engine::Conv)) {
      raise(index, Event::DataFetched, clocks_.fetched(dataFetchQueue));
      raise(index, Event::WeightsFetched, clocks_.fetched(weightFetchQueue));
    }
    states_[index].stage = Stage::Completed;
    queue.groups.pop_front();
    raise(index, Event::Completed, clock);
    if (!queue.groups.empty() && states_[queue.groups.front()].stage == Stage::Pending)
      program(queue.groups.front(), clock);
    submitNext(engine, clock);
  }

  std::string whyStuck(size_t index) const {
    const OperationState &state = states_[index];
    if (state.stage == Stage::Enabled)
      return "it waits for a partner on the fly, which is not next on its engine or not enabled";
    if (operations_[index].dependencyCount > state.namingLinks)
      return describeCount(index);
    std::vector<std::string> awaited;
    for (size_t other = 0; other < operations_.size(); ++other)
      for (const Link &link : linksOf(operations_[other]))
        if (size_t(link.index) == index && !hasRaised(other, link.event))
          awaited.push_back(text(labels_[other], " to be ", name(link.event)));
    return text("it waits for ", joined(awaited, " and "));
  }

  bool hasRaised(size_t index, Event event) const {
    return states_[index].stage >= (event == Event::Programmed ? Stage::Programmed
                                    : event == Event::Enabled  ? Stage::Enabled
                                                               : Stage::Completed);
  }

  [[noreturn]] void refuseDeadlock() const {
    std::string reasons;
    for (const Queue &queue : queues_)
      if (!queue.groups.empty())
        reasons +=
            text("\n  ", labels_[queue.groups.front()], ": ", whyStuck(queue.groups.front()));
    for (size_t index = 0; reasons.empty(); ++index)
      if (states_[index].stage == Stage::Waiting)
        reasons = text("\n  ", labels_[index],
                       ": neither op_head nor an operation of its engine leads to it");
    refuse("deadlock: no operation can run", reasons);
  }

  const DlaProgram &program_;
  const std::vector<Operation> &operations_;
  ArrayRef<std::string> labels_;
  std::vector<std::string> &warnings_;
  std::vector<OperationState> states_;
  std::array<Queue, engineCount> queues_;
  EngineClocks clocks_;
};

} // namespace

std::vector<FusedChain> schedule(const DlaProgram &program, ArrayRef<std::string> labels,
                                 std::vector<std::string> &warnings) {
  return Scheduler(program, labels, warnings).run();
}

} // namespace dlac::nvdla::sim
