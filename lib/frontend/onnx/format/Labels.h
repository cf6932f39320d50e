// A classifier's labels may be strings, which a compiled model does not have. Each string that the
// model holds stands as its index in one list of them.
#pragma once

#include "frontend/onnx/format/Model.h"

namespace dlac::importer {

/// Sets a port's element type from ONNX's number for it, which is 0 if it is open.
void declareElement(ModelPort &port, int64_t code);

/// Gives the nodes and initializers of a model's own graph indices for their strings, and its
/// outputs their labels. Refuses a node that would compute on such an index, and inputs that are
/// not numbers.
void replaceStrings(OnnxGraph &graph);

} // namespace dlac::importer
