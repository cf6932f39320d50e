#pragma once

#include "frontend/common/DimChanges.h"
#include "frontend/common/ImportOptions.h"
#include "frontend/onnx/format/Model.h"

namespace dlac::importer {

/// Changes the model's ports for a copy at `outputPath`, and returns warnings. Refuses changes that
/// contradict the graph.
std::vector<std::string> changeDims(OnnxModel &model, const DimChanges &changes,
                                    const ImportOptions &options, StringRef outputPath);

} // namespace dlac::importer
