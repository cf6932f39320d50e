#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// Gemm with the node's attributes, on other operands than its own. `c` may be null.
Value *gemm(NodeImport &n, Value *a, Value *b, Value *c);

} // namespace dlac::importer
