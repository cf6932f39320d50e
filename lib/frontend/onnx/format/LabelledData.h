// Stored results of a classifier, in the form that its compiled model gives them.
#pragma once

#include "frontend/common/Ports.h"
#include "frontend/common/SourceFile.h"

namespace dlac::importer {

/// A TensorProto of strings as their indices among the port's labels, or a SequenceProto of maps as
/// rows with a column for each label. No tensor if the file holds neither.
Tensor readLabelledData(const SourceFile &file, const ModelPort &port);

} // namespace dlac::importer
