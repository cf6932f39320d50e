// Reading and writing tensors at indices that the run computes.
#pragma once

#include "frontend/common/Emitter.h"
#include "ir/ops/Sequential.h"

namespace dlac::importer {

/// ONNX's GatherElements.
Value *gatherElements(Emitter &e, Value *x, Value *indices, int64_t axis);

/// Updates x where `rows` says. A row is all that follows x's first `rowAxes` axes.
Value *scatterRows(Emitter &e, Value *x, int64_t rowAxes, Value *rows, Value *updates,
                   ScatterReduction reduction = ScatterReduction::None);

} // namespace dlac::importer
