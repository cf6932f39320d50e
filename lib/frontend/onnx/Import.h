// Turns an ONNX model into a graph. docs/onnx.md says what becomes of what.
#pragma once

#include "frontend/common/ImportOptions.h"
#include "frontend/common/Ports.h"

namespace dlac {

/// The graph's inputs and outputs are the model's, in order, with each sequence or optional
/// replaced by the tensors that it holds, named "name.0", "name.1" and so on.
std::unique_ptr<Graph> importModel(StringRef path, const ImportOptions &options);

/// Reads no weights.
ModelPorts readModelPorts(StringRef path);

} // namespace dlac
