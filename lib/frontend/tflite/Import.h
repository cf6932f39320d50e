// From a whole model to its ports and its graph.
#pragma once

#include "frontend/common/ImportOptions.h"
#include "frontend/common/Ports.h"
#include "frontend/tflite/format/Model.h"

namespace dlac::importer::tflite {

/// The model's own ports come first, and then an input and an output for each piece of its state.
ModelPorts portsOf(const Model &model);

/// An open size that no option gives is the one that the file was saved with, as in LiteRT.
ImportOptions withSavedSizes(ImportOptions options, const Subgraph &graph);

/// Fills an empty graph that has those inputs. Returns the value of each tensor of the first
/// subgraph, or null for one that is not used.
std::vector<Value *> importMain(const Model &model, ArrayRef<ModelPort> inputPorts,
                                const ImportOptions &options, Graph &graph);

} // namespace dlac::importer::tflite
