#include "nvdla-sim/plan/ChainPlanner.h"

namespace dlac::nvdla::sim {

Job ChainPlanner::planJob(const PlannedOperation &planned, const ScheduledOperation &order,
                          const Job *feeder, const Checker &checker) {
  const Operation &operation = std::get<Operation>(planned.descriptor);
  switch (operation.engine()) {
  case Engine::Bdma:
    return planBdma(std::get<BdmaOp>(operation.op), checker);
  case Engine::Sdp:
    return planSdp(std::get<SdpOp>(operation.op), std::get_if<ConvJob>(feeder), luts_, checker);
  case Engine::Pdp:
    return planPdp(std::get<PdpOp>(operation.op), std::get_if<SdpJob>(feeder), checker);
  case Engine::Cdp:
    return planCdp(std::get<CdpOp>(operation.op), luts_, checker);
  case Engine::Rubik:
    return planRubik(std::get<RubikOp>(operation.op), checker);
  case Engine::Conv:
    break;
  }
  ConvJob job = planConv(std::get<ConvOp>(operation.op), checker);
  convBuffer_.admit(job, order.beforeReads[size_t(Engine::Conv)] < order.queuePosition, checker);
  return job;
}

void ChainPlanner::account(const PlannedOperation &operation, const ScheduledOperation &order,
                           const Checker &checker) {
  auto spend = [&](int64_t WorkLimits::*kind, int64_t amount, StringRef unit) {
    if (amount > limits_.*kind - spent_.*kind)
      checker.fail("it takes ", subject_, " past the simulator's limit of ", limits_.*kind, " ",
                   unit);
    spent_.*kind += amount;
  };
  if (const auto *conv = std::get_if<ConvJob>(&operation.job)) {
    spend(&WorkLimits::convSteps, conv->stepLanes.size(), "steps of kernels");
    spend(&WorkLimits::multiplications,
          conv->output.pixelCount() * conv->output.channels * conv->kernelElements(),
          "multiplications");
  }
  for (const Access &access : operation.accesses)
    spend(&WorkLimits::movedBytes, access.extent.movedBytes(), "bytes read and written");
  hazards_.add(operation, order, checker);
}

void ChainPlanner::plan(MutableArrayRef<PlannedOperation> operations, const FusedChain &chain,
                        const TaskContext &context) {
  auto checkerOf = [&](PlannedOperation &operation) {
    return Checker(context, operation, int(std::get<Operation>(operation.descriptor).engine()));
  };
  for (size_t i = 0; i < chain.size(); ++i)
    operations[i].job = planJob(operations[i], chain[i], i == 0 ? nullptr : &operations[i - 1].job,
                                checkerOf(operations[i]));
  // Only now are all sizes known to be modest, since the last operation bounds those before it.
  for (size_t i = 0; i < chain.size(); ++i)
    account(operations[i], chain[i], checkerOf(operations[i]));
}

void ChainPlanner::checkEnd(std::vector<std::string> &warnings) const {
  if (convBuffer_.holdsAnything())
    warnings.push_back("the last convolution must clear skip_data_rls and skip_weight_rls, "
                       "or the next run finds the buffer taken");
}

} // namespace dlac::nvdla::sim
