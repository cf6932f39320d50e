// Chooses between direct convolution and Winograd's, and among its patch sizes, by estimated time.
#pragma once

#include "targets/c/tuned/Accuracy.h"
#include "targets/c/tuned/Machine.h"
#include "targets/c/tuned/Ops.h"

namespace dlac::tuned {

/// Nothing if the direct convolution is as fast, or the only one that applies or is accurate
/// enough.
std::optional<WinogradOp> chooseWinograd(const DirectConvOp &conv, Dim batch,
                                         const Accuracy &accuracy, const Machine &machine);

/// Whether a quantised convolution is better done by Winograd in floats than directly in bytes.
bool winogradBeatsBytes(const DirectConvOp &conv, Dim batch, const Accuracy &accuracy,
                        const Machine &machine);

} // namespace dlac::tuned
