// Fits steps into the SDP's three stages.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// X1 and X2 apply the ALU, the multiplier and ReLU; Y the multiplier, the ALU and the table.
struct StageSteps {
  const SdpStep *alu = nullptr, *multiplier = nullptr, *activation = nullptr;

  bool isUsed() const { return alu || multiplier || activation; }
};

/// X1, X2 and Y. They point into the steps.
using StageAssignment = std::array<StageSteps, 3>;
constexpr size_t kStageY = 2;

/// Nothing if one pass through this hardware's SDP cannot take them all.
std::optional<StageAssignment> assignStages(ArrayRef<SdpStep> steps, const Hardware &hardware);

} // namespace dlac::nvdla::backend
