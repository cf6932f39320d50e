// A transposed convolution is an ordinary one for each phase, a position modulo the stride. All the
// phases are computed as the channels of one layer, and then interleaved.
#pragma once

#include "targets/c/ir/Cpu.h"
#include "targets/c/select/Accuracy.h"
#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// Whether the phases' convolution fits a kernel, and is not mostly zeros.
bool hasDensePhases(const ConvTransposeOp &op);

/// The epilogue holds the node's bias, and has no residual and no target.
View addConvTranspose(Builder &builder, const Node &node, Epilogue epilogue,
                      const Accuracy &accuracy, const CpuModel &cpuModel);

} // namespace dlac::tuned
