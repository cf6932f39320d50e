// Reading and writing tensors at indices that the run computes.
#pragma once

#include "frontend/common/Emitter.h"
#include "ir/ops/Sequential.h"

namespace dlac::importer {

/// Indices counted from the start of an axis. Looking them up in a table also stops the run at one
/// that is out of range, which a position would hide.
Value *checkedIndices(Emitter &e, Value *indices, Dim size);

/// The positions in x that GatherElements and ScatterElements mean.
Value *elementPositions(Emitter &e, const Value *x, Value *indices, int64_t axis);

/// ONNX's GatherElements.
Value *gatherElements(Emitter &e, Value *x, Value *indices, int64_t axis);

/// Updates x where `rows` says. A row is all that follows x's first `rowAxes` axes.
Value *scatterRows(Emitter &e, Value *x, int64_t rowAxes, Value *rows, Value *updates,
                   ScatterReduction reduction = ScatterReduction::None);

/// GatherND and ScatterND: the last axis of `tuples` holds an index for each of x's first axes.
Value *gatherTuples(Emitter &e, Value *x, Value *tuples, int64_t batchAxes);
Value *scatterTuples(Emitter &e, Value *x, Value *tuples, Value *updates,
                     ScatterReduction reduction);

} // namespace dlac::importer
