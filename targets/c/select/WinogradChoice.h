// Chooses between direct convolution and Winograd's, and among its patch sizes, by estimated time.
#pragma once

#include "targets/c/ir/Cpu.h"
#include "targets/c/ir/Ops.h"
#include "targets/c/select/Accuracy.h"

namespace dlac::tuned {

/// Nothing if the direct convolution is as fast, or the only one that applies or is accurate
/// enough.
std::optional<WinogradOp> chooseWinograd(const DirectConvOp &conv, Dim batch,
                                         const Accuracy &accuracy, const CpuModel &cpuModel);

/// Whether a quantised convolution is better done by Winograd in floats than directly in bytes.
bool winogradBeatsBytes(const DirectConvOp &conv, Dim batch, const Accuracy &accuracy,
                        const CpuModel &cpuModel);

} // namespace dlac::tuned
