// What the level "all" saves on some CPUs: images whose channels lie in blocks as wide as a vector,
// in the domain com.microsoft.nchwc. Import keeps such an image in NCHW, padded to whole blocks.
#pragma once

#include "frontend/onnx/format/Model.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::importer {

struct BlockedLayout {
  int64_t width = 0;
  /// The nodes of that domain which have been checked against the width.
  llvm::DenseSet<const OnnxNode *> nodes;
  /// The Reshape nodes that only split the blocks off for broadcasting, or put them back.
  llvm::DenseSet<const OnnxNode *> regroupings;
};

/// No file states the width, so this refuses one that ONNX Runtime could have written for either.
/// It also refuses a node whose result would depend on the order in which a blocked image lies.
BlockedLayout findBlockedLayout(const OnnxModel &model);

/// Weights that are declared as [K, C, height, width] but lie in blocks, in the declared order.
Tensor unblockedWeights(const Tensor &weights, int64_t width);

} // namespace dlac::importer
