#include "nvdla-sim/plan/Hazards.h"

namespace dlac::nvdla::sim {

/// The simulator's limits on the memory and the time that it spends here.
static constexpr int64_t maxSpans = 1 << 23, maxSpansMet = 1 << 27;

HazardTracker::HazardTracker(const Loadable &loadable)
    : memories_(loadable.memories.size(), Histories{{0, ByteHistory()}}) {
  for (size_t id = 0; id < loadable.memories.size(); ++id) {
    const Memory &memory = loadable.memories[id];
    if (memory.flags & Memory::Input)
      markLoaded(id, 0, memory.size, false);
    for (const Memory::Content &content : memory.contents) {
      const Blob &blob = loadable.blobs[content.blob];
      if (memory.flags & Memory::Set)
        markLoaded(id, content.offset, content.offset + blob.data.size(),
                   blob.role != BlobRole::Data);
    }
  }
}

void HazardTracker::startTask() {
  firstOfTask_ += visits_.size();
  visits_.clear();
}

HazardTracker::Histories::iterator HazardTracker::splitAt(Histories &spans, int64_t offset) {
  const auto next = spans.upper_bound(offset);
  if (std::prev(next)->first != offset && ++spanCount_ > maxSpans)
    refuse("the operations cut memory into more than the simulator's limit of ", maxSpans,
           " pieces");
  return spans.try_emplace(next, offset, std::prev(next)->second);
}

void HazardTracker::countSpanMet() {
  if (++spansMet_ > maxSpansMet)
    refuse("the operations touch more than the simulator's limit of ", maxSpansMet,
           " separate lines");
}

void HazardTracker::markLoaded(uint16_t memory, int64_t first, int64_t end, bool holdsDescriptors) {
  Histories &spans = memories_[memory];
  for (auto last = splitAt(spans, end), span = splitAt(spans, first); span != last; ++span) {
    countSpanMet();
    span->second.isWritten = true;
    span->second.holdsDescriptors = holdsDescriptors;
  }
}

std::optional<int64_t> HazardTracker::firstUnwritten(const DmaExtent &extent) const {
  const Histories &spans = memories_[extent.start.memory];
  const DmaExtent runs = extent.joined();
  std::optional<int64_t> found;
  runs.forEachRun([&](int64_t offset) {
    const int64_t first = runs.start.offset + offset;
    for (auto span = std::prev(spans.upper_bound(first));
         !found && span != spans.end() && span->first < first + runs.runBytes; ++span)
      if (!span->second.isWritten)
        found = std::max(first, span->first);
  });
  return found;
}

bool HazardTracker::isOrdered(int32_t id, const Visit &visit, const Clock &clock) const {
  if (id < firstOfTask_)
    return true;
  const Visit &earlier = visitOf(id);
  const Access &a = earlier.access, &b = visit.access;
  // An engine's writes stay in order, but it reads ahead of them.
  if (a.isWrite && b.isWrite && a.queue == b.queue)
    return &earlier != &visit;
  // Working in place is safe where each atom is read before the same one is written.
  if (earlier.operation == visit.operation)
    return a.extent == b.extent && b.queue != int(Engine::Rubik);
  return clock[a.queue] > earlier.queuePosition;
}

HazardTracker::Conflicts HazardTracker::record(int32_t id, const Clock &clock) {
  const Visit &visit = visitOf(id);
  const DmaExtent runs = visit.access.extent.joined();
  Histories &spans = memories_[runs.start.memory];
  Conflicts conflicts;
  auto meet = [&](int32_t earlier) {
    if (conflicts.visits.size() < Conflicts::mostReported && !isOrdered(earlier, visit, clock))
      conflicts.visits.insert(earlier);
  };
  ByteHistory written;
  written.isWritten = true;
  written.writer = id;

  runs.forEachRun([&](int64_t offset) {
    const auto last = splitAt(spans, runs.start.offset + offset + runs.runBytes);
    const auto first = splitAt(spans, runs.start.offset + offset);
    for (auto &[start, span] : llvm::make_range(first, last)) {
      countSpanMet();
      meet(span.writer);
      if (!visit.access.isWrite) {
        span.readers[visit.access.queue] = id;
        continue;
      }
      for (int32_t reader : span.readers)
        meet(reader);
      conflicts.overwritesDescriptors |= span.holdsDescriptors;
    }
    if (visit.access.isWrite && first != last) {
      spanCount_ -= std::distance(first, last) - 1;
      spans.erase(std::next(first), last);
      first->second = written;
    }
  });
  return conflicts;
}

void HazardTracker::report(const Visit &visit, const Conflicts &conflicts,
                           const Checker &checker) const {
  if (conflicts.visits.empty() && !conflicts.overwritesDescriptors)
    return;
  const Access &access = visit.access;
  const std::string memory = checker.memory().nameOf(access.extent.start.memory);
  if (conflicts.overwritesDescriptors)
    checker.warn(access.field, " overwrites the descriptors in ", memory);
  for (int32_t id : conflicts.visits) {
    const Visit &other = visitOf(id);
    if (&other == &visit)
      checker.warn(access.field, " has strides that make it overwrite itself");
    else if (other.operation == visit.operation)
      checker.warn(access.field, " overlaps ", other.access.field, " without being the same cube");
    else
      checker.warn(access.field, access.isWrite ? " writes" : " reads", " bytes of ", memory,
                   " that ", other.label, other.access.isWrite ? " writes as " : " reads as ",
                   other.access.field, ", and ", orderer_, " does not order the two");
  }
}

void HazardTracker::add(const PlannedOperation &operation, const ScheduledOperation &order,
                        const Checker &checker) {
  for (const Access &access : operation.accesses) {
    // The CPU reads whole buffers, gaps and all.
    const bool needsData = !access.isWrite && access.queue != cpuQueue;
    if (const auto byte = needsData ? firstUnwritten(access.extent) : std::nullopt)
      checker.warn(access.field, " reads bytes that were never written, from ",
                   checker.memory().nameOf({access.extent.start.memory, *byte}));
    visits_.push_back({operation.label, operation.index, order.queuePosition, access});
    const Conflicts conflicts = record(firstOfTask_ + visits_.size() - 1,
                                       access.isWrite ? order.beforeWrites : order.beforeReads);
    report(visits_.back(), conflicts, checker);
  }
}

} // namespace dlac::nvdla::sim
