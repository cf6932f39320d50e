// A transposed convolution is an ordinary one for each phase, a position modulo the stride. All the
// phases are computed as the channels of one layer, and then interleaved.
#pragma once

#include "targets/c/tuned/Accuracy.h"
#include "targets/c/tuned/Machine.h"
#include "targets/c/tuned/Pixels.h"

namespace dlac::tuned {

/// Whether the phases' convolution fits a kernel, and is not mostly zeros.
bool hasDensePhases(const ConvTransposeOp &op);

/// The epilogue holds the node's bias, and has no residual and no target.
View addConvTranspose(Builder &builder, const Node &node, Epilogue epilogue,
                      const Accuracy &accuracy, const Machine &machine);

} // namespace dlac::tuned
