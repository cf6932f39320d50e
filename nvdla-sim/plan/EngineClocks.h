// What is certain of the order of operations, at any speed of the engines.
#pragma once

#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {

/// For each queue, how many of its operations are certain to have finished.
struct Clock : std::array<int32_t, queueCount> {
  Clock() { fill(0); }

  void join(const Clock &other) {
    for (int queue = 0; queue < queueCount; ++queue)
      (*this)[queue] = std::max((*this)[queue], other[queue]);
  }
  /// Keeps what is certain if only one of the two is known to hold.
  void meet(const Clock &other) {
    for (int queue = 0; queue < queueCount; ++queue)
      (*this)[queue] = std::min((*this)[queue], other[queue]);
  }
  bool covers(const Clock &other) const {
    return std::equal(begin(), end(), other.begin(), std::greater_equal<>());
  }
};

struct ScheduledOperation {
  size_t index = 0;
  int32_t queuePosition = 0;
  Clock beforeReads, beforeWrites;
};

/// Operations that feed each other on the fly, upstream first.
using FusedChain = SmallVector<ScheduledOperation, 3>;

/// The order that the engines keep by themselves. Start all of a chain's operations, upstream
/// first, then complete them in the same order, all with one `chain` clock.
class EngineClocks {
public:
  /// `enabled` is what had finished when it was enabled.
  ScheduledOperation start(size_t index, Engine engine, const Clock &enabled, Clock &chain) {
    Queue &queue = queues_[size_t(engine)];
    queue.lastStart.join(enabled);
    chain.join(queue.lastStart);
    // A convolution yields nothing until those before it have fetched all that they need.
    if (engine == Engine::Conv)
      chain[dataFetchQueue] = chain[weightFetchQueue] = queue.completedCount;
    return {index, queue.completedCount, queue.lastStart, chain};
  }

  /// `chain` gains this operation, since those downstream complete after it.
  void complete(Engine engine, Clock &chain) {
    Queue &queue = queues_[size_t(engine)];
    chain.join(queue.lastEnd);
    chain[size_t(engine)] = ++queue.completedCount;
    if (engine == Engine::Conv)
      chain[dataFetchQueue] = chain[weightFetchQueue] = queue.completedCount;
    queue.lastEnd = chain;
  }

  /// What is certain at the end of one fetch of the convolution that completed last.
  Clock fetched(int fetchQueue) const {
    const Queue &queue = queues_[size_t(Engine::Conv)];
    Clock clock = queue.lastStart;
    clock[fetchQueue] = queue.completedCount;
    return clock;
  }

private:
  struct Queue {
    int32_t completedCount = 0;
    Clock lastStart, lastEnd;
  };

  std::array<Queue, engineCount> queues_;
};

} // namespace dlac::nvdla::sim
