// Packs one engine's result as the next one's weights, and multiplies by them.
#pragma once

#include "targets/nvdla/lower/Rules.h"

namespace dlac::nvdla::backend {

/// Rows and columns.
using ProductWindows = std::optional<std::pair<WindowAxis, WindowAxis>>;

/// Each image of x: [images, height, width, depth] is convolved with its own filter of w: [images,
/// kernels, rows, columns, depth], to [images, height, width, kernels]. With no windows, x is
/// [images, rows, depth] and w is [images, kernels, depth]. x is the sum of `parts`.
/// Adds the bias of the node if that is constant.
Operand multiplyImages(Context &context, const Node &node, ArrayRef<Operand> parts,
                       const Operand &w, const ProductWindows &windows = {});

/// In int8, some of a node's terms are stored with room for its result and its bias.
Operand asPartialSum(const Context &context, const Operand &sum, const Node &node);

} // namespace dlac::nvdla::backend
