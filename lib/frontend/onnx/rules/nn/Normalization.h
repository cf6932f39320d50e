#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// The three results of LayerNormalization, on other operands than the node's own. `bias` may be
/// null. The mean and the inverse deviation are absent unless the node asks for output 1 or 2.
Results normalizeLayer(NodeImport &n, const LayerNormOp &op, Value *x, Value *scale, Value *bias);

} // namespace dlac::importer
