// What the rules for Slice and Pad at fixed places and at computed ones share.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"
#include "ir/ops/Movement.h"

namespace dlac::importer {

Dim tame(Dim index);
/// Applies ONNX's start, end and step to an axis that `op` still takes whole.
void sliceAxis(SliceOp &op, int64_t axis, Dim start, Dim end, int64_t step);
/// The sizes in input 1, into which an axis of the size `total` is split.
Shape partSizes(NodeImport &n, Dim total);

/// These two are for operands that only the run knows.
Value *sliceAtComputedPlace(NodeImport &n);
Value *padByComputedAmounts(NodeImport &n, PadMode mode, Value *fill);

} // namespace dlac::importer
