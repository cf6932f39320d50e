// The engines behind the registers. An operation is launched, and checked, once all the blocks of
// its chain are enabled. It is computed only when one of its completions is raised.
#pragma once

#include "nvdla-sim/engines/LayerRunner.h"
#include "nvdla-sim/plan/ChainPlanner.h"
#include "nvdla-sim/registers/BlockRegisters.h"
#include "nvdla-sim/registers/Bus.h"
#include "nvdla-sim/registers/Interrupts.h"

#include <deque>

namespace dlac::nvdla::sim {

class Pipelines {
public:
  Pipelines(const Options &options, WorkLimits limits, std::vector<std::string> &warnings);

  BlockRegisters &block(Block block) { return blocks_[int(block)]; }
  const BlockRegisters &block(Block block) const { return blocks_[int(block)]; }
  Interrupts &interrupts() { return interrupts_; }
  const Bus &bus() const { return bus_; }

  void map(const BusRange &range);
  /// An access of the CPU, which takes no time. `bytes` must fill the range.
  void load(const BusRange &range, ArrayRef<uint8_t> bytes, const Observed &observed);
  SharedBytes dump(const BusRange &range, const Observed &observed);

  /// Enables the block's produced group, and launches what is then complete.
  void enable(Block block, Observed &observed);
  /// Gives what is certain when it is done.
  Clock launchBdma(ArrayRef<Registers> transfers, int group, const Observed &observed);
  /// Raises one completion, as Interrupts::raiseNext does. False if none is left.
  bool advance(uint32_t preferredBits);

  /// For each group that is enabled but cannot start, what it lacks.
  std::vector<std::string> stuckGroups() const;
  bool isAllObserved(const Observed &observed) const { return observed.clock.covers(launched_); }
  /// Forgets the history and the totals of all that has run. It must all have been observed.
  void restart();
  void checkEnd(const Observed &observed);

private:
  using Blocks = SmallVector<Block, 8>;
  struct Launch;

  Blocks blocksWith(Block core) const;
  bool canLaunch(Block core) const;
  void launchAll();
  void launch(const Blocks &blocks);
  void checkEnableOrder(const Blocks &blocks);
  void addOperation(Launch &launch, Engine engine, int group, const Clock &enabled);
  void decode(Launch &launch, Engine engine, const Blocks &blocks);
  Clock submit(Launch &launch);
  DmaExtent noteCpuAccess(const BusRange &range, bool isWrite, const Observed &observed);
  TaskContext newContext();

  const HardwareConfig config_;
  std::vector<std::string> &warnings_;
  std::vector<BlockRegisters> blocks_;
  Bus bus_;
  Interrupts interrupts_;
  HazardTracker hazards_;
  ChainPlanner planner_;
  EngineClocks clocks_;
  LayerRunner runner_;

  std::deque<FusedOperations> waiting_; ///< Launched, but not yet computed.
  size_t computedCount_ = 0, operationCount_ = 0;
  Clock launched_;
  int32_t cpuAccessCount_ = 0;
  int64_t enableCount_ = 0;
};

/// The queues whose completions free a group of the block.
SmallVector<int, 2> queuesOf(Block block);

} // namespace dlac::nvdla::sim
