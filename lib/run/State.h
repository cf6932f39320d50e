// A run may leave out a model's state, and is then its first.
#pragma once

#include "run/ModelRunner.h"

namespace dlac {

/// The inputs of a run that do not hold state. They come first.
ArrayRef<ModelPort> ownInputs(const ModelRunner &runner);

/// Appends zeros for the inputs that follow.
void appendFirstState(const ModelRunner &runner, PortValues &values);

/// The inputs in a test data set, which has files for all of the state or for none of it.
PortValues readInputsOfDataSet(const ModelRunner &runner, StringRef folder);
/// The same for its outputs.
PortValues readOutputsOfDataSet(const ModelRunner &runner, StringRef folder);

} // namespace dlac
