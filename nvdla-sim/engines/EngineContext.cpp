#include "nvdla-sim/engines/EngineContext.h"

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include <pthread.h>
#include <sched.h>

namespace dlac::nvdla::sim {

int EngineContext::workersFor(int64_t cycles) const {
  constexpr int64_t cyclesWorthAThread = 500'000;
  return std::clamp<int64_t>(cycles / cyclesWorthAThread, 1, threads);
}

/// Linux may queue a new thread behind its parent for milliseconds, as long as a whole layer takes.
static void keepOffThisCpu(std::jthread &thread) {
  cpu_set_t cpus;
  if (const int own = sched_getcpu();
      own >= 0 && sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1) {
    CPU_CLR(own, &cpus);
    pthread_setaffinity_np(thread.native_handle(), sizeof cpus, &cpus);
  }
}

void forEachInParallel(int workers, int64_t itemCount,
                       llvm::function_ref<void(int worker, int64_t item)> body) {
  std::atomic<int64_t> next = 0;
  // A thread must not end before it has been placed.
  std::latch placed(1);
  auto work = [&](int worker) {
    placed.wait();
    for (int64_t item = next++; item < itemCount; item = next++)
      body(worker, item);
  };
  const int64_t threadCount = std::min<int64_t>(workers, itemCount);
  std::vector<std::future<void>> others(std::max<int64_t>(threadCount - 1, 0));
  std::vector<std::jthread> threads;
  try {
    for (int worker = 1; worker < threadCount; ++worker) {
      std::packaged_task<void(int)> task(work);
      others[worker - 1] = task.get_future();
      keepOffThisCpu(threads.emplace_back(std::move(task), worker));
    }
  } catch (const std::exception &) {
    // For want of threads or of memory. Those that did start take all of the items.
    others.resize(threads.size());
  }
  placed.count_down();
  work(0);
  for (std::future<void> &other : others)
    other.get();
}

} // namespace dlac::nvdla::sim
