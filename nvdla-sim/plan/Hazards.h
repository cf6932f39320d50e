// Follows who last wrote and read each byte, to find reads of bytes never written and accesses
// that the dependency graph or the driver leaves unordered.
#pragma once

#include "nvdla-sim/plan/EngineClocks.h"
#include "nvdla-sim/plan/rules/Checker.h"

#include <map>
#include <set>

namespace dlac::nvdla::sim {

class HazardTracker {
public:
  /// For a driver, which maps its memories one by one.
  HazardTracker() : orderer_("the driver") {}
  explicit HazardTracker(const Loadable &loadable);

  void addMemory() { memories_.push_back({{0, ByteHistory()}}); }
  void resetTotals() { spansMet_ = 0; }
  /// Tasks run one after another, so all that came before is ordered.
  void startTask();
  /// Call in the order in which the operations run.
  void add(const PlannedOperation &operation, const ScheduledOperation &order,
           const Checker &checker);

  /// The first byte of the extent that nothing has written.
  std::optional<int64_t> firstUnwritten(const DmaExtent &extent) const;

private:
  /// One access of one operation.
  struct Visit {
    std::string label;
    size_t operation;
    int32_t queuePosition;
    Access access;
  };
  static constexpr int32_t nobody = -1;

  /// Bytes with one history, from its key in the map to the next key.
  struct ByteHistory {
    bool isWritten = false, holdsDescriptors = false;
    int32_t writer = nobody;
    std::array<int32_t, queueCount> readers; ///< The last of each queue since the write.

    ByteHistory() { readers.fill(nobody); }
  };
  using Histories = std::map<int64_t, ByteHistory>;

  /// What one access ran into.
  struct Conflicts {
    static constexpr size_t mostReported = 8;
    std::set<int32_t> visits;
    bool overwritesDescriptors = false;
  };

  Histories::iterator splitAt(Histories &spans, int64_t offset);
  void countSpanMet();
  void markLoaded(uint16_t memory, int64_t first, int64_t end, bool holdsDescriptors);
  bool isOrdered(int32_t earlier, const Visit &visit, const Clock &clock) const;
  Conflicts record(int32_t id, const Clock &clock);
  void report(const Visit &visit, const Conflicts &conflicts, const Checker &checker) const;

  const Visit &visitOf(int32_t id) const { return visits_[id - firstOfTask_]; }

  StringRef orderer_ = "the dependency graph";
  std::vector<Histories> memories_;
  std::vector<Visit> visits_; ///< Of this task.
  int32_t firstOfTask_ = 0;
  int64_t spanCount_ = 0, spansMet_ = 0;
};

} // namespace dlac::nvdla::sim
