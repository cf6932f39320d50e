#pragma once

#include "frontend/onnx/format/Model.h"

namespace dlac::importer {

/// Writes the model's file with the shapes that its inputs and outputs now have. The bytes of
/// everything else stay as they are.
void writeWithNewShapes(const OnnxModel &model, const ModelPorts &original, llvm::raw_ostream &os);

} // namespace dlac::importer
