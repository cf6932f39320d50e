// Turns operations into jobs, in the order in which they run, and checks the rules that reach from
// one to the next. They may come from a loadable or from registers.
#pragma once

#include "nvdla-sim/plan/Hazards.h"
#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {

/// The most that all operations may ask for together.
struct WorkLimits {
  int64_t convSteps = 1 << 25;
  int64_t multiplications = int64_t(1) << 44, movedBytes = int64_t(1) << 38;
};

class ChainPlanner {
public:
  /// `subject` is what the limits are for, such as "the loadable".
  ChainPlanner(HazardTracker &hazards, StringRef subject, WorkLimits limits = {})
      : hazards_(hazards), subject_(subject), limits_(limits) {}

  /// The tables that the next operations' lut_index names.
  void setLuts(std::vector<Lut> luts) { luts_.startTask(std::move(luts)); }
  /// Fills in the job and the accesses of each operation, which `chain` gives the order of.
  void plan(MutableArrayRef<PlannedOperation> operations, const FusedChain &chain,
            const TaskContext &context);
  /// Adds a planned operation to the totals, and looks for its hazards.
  void account(const PlannedOperation &operation, const ScheduledOperation &order,
               const Checker &checker);
  void resetTotals() { spent_ = {0, 0, 0}; }
  /// After the last operation.
  void checkEnd(std::vector<std::string> &warnings) const;

private:
  Job planJob(const PlannedOperation &operation, const ScheduledOperation &order, const Job *feeder,
              const Checker &checker);

  HazardTracker &hazards_;
  const StringRef subject_;
  const WorkLimits limits_;
  WorkLimits spent_{0, 0, 0};
  ConvBufferRules convBuffer_;
  LutRules luts_;
};

} // namespace dlac::nvdla::sim
