#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

Results importLoop(NodeImport &n);

/// Joins tensors along a new first axis. With none there is only the declared type to go by.
TypedValue stackRows(NodeImport &n, ArrayRef<Item> rows, const ModelPort &port);

} // namespace dlac::importer
