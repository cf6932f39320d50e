// The .ort container.
#pragma once

#include "frontend/onnx/format/Model.h"

namespace dlac::importer {

/// Reads no weights. Refuses a file that is damaged, cut or of a later version.
OnnxModel readOrtModel(const SourceFile &file);

/// Writes the file that `model` was read from, with the shapes that its ports now have.
void writeOrtWithNewShapes(const OnnxModel &model, const ModelPorts &original,
                           llvm::raw_ostream &os);

} // namespace dlac::importer
