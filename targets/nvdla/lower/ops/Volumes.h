// Windows over one to three axes, for engines that slide them over two. A tensor is a volume,
// [N, C, D, H, W], and each of its N * D frames is an image.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// With size 1 for the spatial axes that it lacks, which are the first.
Operand asVolume(const Operand &x);

/// The window along the depth, the rows and the columns of such a volume.
std::array<WindowAxis, 3> windowAxesOf(const Window &window, const Value &result);

/// [N * D, C, H, W], and the way back.
Operand framesOf(Context &context, const Operand &volume);
Operand volumeOf(Context &context, const Operand &frames, int64_t depth);

/// A frame for each output along the depth, with all that its window reads there as channels:
/// [N * outputs, C * kernel, H, W]. Padding is 0.
Operand stackDepthTaps(Context &context, const Operand &volume, const WindowAxis &depth);

} // namespace dlac::nvdla::backend
