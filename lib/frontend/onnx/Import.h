// Turns a model of ONNX's operators into a graph, whatever file it came from.
#pragma once

#include "frontend/onnx/graph/Scope.h"

namespace dlac::importer {

/// Adds the model's inputs and nodes to the graph, and returns one item for each of its outputs.
Items importBody(const OnnxModel &model, const ImportOptions &options, Graph &graph);

/// Adds its outputs too.
void importOnnx(const OnnxModel &model, const ImportOptions &options, Graph &graph);

} // namespace dlac::importer
