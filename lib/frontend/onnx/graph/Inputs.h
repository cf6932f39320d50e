// Gives the model's inputs their shapes, from what it declares and what the options say.
#pragma once

#include "frontend/onnx/graph/Scope.h"

namespace dlac::importer {

/// The dimension that bounds a Loop whose trip count only the run decides.
constexpr char kLoopTripsDim[] = "loop_trips";

/// Adds the model's inputs and nodes to the graph, and returns one item for each of its outputs.
Items importBody(const OnnxModel &model, const ImportOptions &options, Graph &graph);

/// Whether the shape can be what the port declares.
bool mayMatch(const ModelPort &port, ArrayRef<Dim> shape);

} // namespace dlac::importer
