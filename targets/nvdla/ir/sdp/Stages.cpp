#include "targets/nvdla/ir/sdp/Stages.h"

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// A stage has one stream of operands, which can interleave constants only.
bool canShareStage(const SdpStep *earlier, const SdpStep &step) {
  return !earlier || (!earlier->tensor && !step.tensor && step.kind != Kind::PRelu);
}

const SdpStep **slotInX(StageSteps &stage, const SdpStep &step) {
  if (stage.activation || step.kind == Kind::Table || step.needsFp32 ||
      (stage.multiplier && stage.multiplier->kind == Kind::PRelu))
    return nullptr;
  if (step.kind == Kind::Relu)
    return &stage.activation;
  if (stage.multiplier)
    return nullptr;
  if (step.kind == Kind::Mul || step.kind == Kind::PRelu)
    return canShareStage(stage.alu, step) ? &stage.multiplier : nullptr;
  return stage.alu ? nullptr : &stage.alu;
}

/// Y has no ReLU of its own, but its ALU can take the maximum with 0.
const SdpStep **slotInY(StageSteps &stage, const SdpStep &step, const HardwareConfig &config) {
  if (stage.activation || step.kind == Kind::PRelu)
    return nullptr;
  if (step.kind == Kind::Table)
    return config.hasSdpLut ? &stage.activation : nullptr;
  if (step.kind == Kind::Mul)
    return stage.isUsed() ? nullptr : &stage.multiplier;
  // Beside constants for each channel, the factor would be stored in fp16 too.
  if (stage.multiplier && stage.multiplier->needsFp32 && step.constants.size() > 1)
    return nullptr;
  return !stage.alu && canShareStage(stage.multiplier, step) ? &stage.alu : nullptr;
}

} // namespace

std::optional<StageAssignment> assignStages(ArrayRef<SdpStep> steps, const Hardware &hardware) {
  const HardwareConfig &config = hardware.config;
  const bool present[] = {config.hasSdpX1, config.hasSdpX2, config.hasSdpY};
  StageAssignment stages;
  for (size_t i = 0; !steps.empty();) {
    if (i == stages.size())
      return std::nullopt;
    const SdpStep &step = steps.front();
    const SdpStep **slot =
        i == kStageY ? slotInY(stages[i], step, config) : slotInX(stages[i], step);
    if (present[i] && slot) {
      *slot = &step;
      steps = steps.drop_front();
    } else {
      ++i;
    }
  }
  return stages;
}

} // namespace dlac::nvdla::backend
