// Gives a model's inputs their shapes, from what it declares and what the options say.
#pragma once

#include "frontend/common/ImportOptions.h"
#include "frontend/common/Ports.h"

namespace dlac::importer {

/// The dimension that bounds a Loop whose trip count only the run decides.
constexpr char kLoopTripsDim[] = "loop_trips";

/// A tensor, or the tensors that a sequence or an optional holds.
using InputParts = SmallVector<Value *, 1>;

/// Adds the inputs to the graph, and returns the parts of each port, in the model's own element
/// types. Refuses an option that names nothing; --constant may also name one of `weights`.
std::vector<InputParts> addInputs(ArrayRef<ModelPort> ports, const ImportOptions &options,
                                  Graph &graph, ArrayRef<StringRef> weights = {});

/// Whether the shape can be what the port declares.
bool mayMatch(const ModelPort &port, ArrayRef<Dim> shape);

} // namespace dlac::importer
