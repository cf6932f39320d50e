// Convolutions of so few channels, as in a first layer, that one pixel is too short a run to read.
#pragma once

#include "targets/c/ir/Cpu.h"
#include "targets/c/select/Accuracy.h"
#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {

/// For a node that is a ConvOp.
bool isStem(const Node &conv);

/// Whole pixels that include the padding at the ends of their rows, which leaves the window. The
/// plan can then take each row of the kernel as one run.
View padRows(Builder &builder, Value *nchw, Window &window);

/// A strided convolution has stride 1 over blocks of pixels, taken as channels, and so can use
/// Winograd. Empty, with nothing built, where that does not pay.
View addStemOverBlocks(Builder &builder, const Node &conv, const Epilogue &epilogue,
                       const Accuracy &accuracy, const CpuModel &cpuModel);

} // namespace dlac::tuned
