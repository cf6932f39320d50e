// Weights of 2, 4 or 8 bits, which ONNX Runtime stores in bytes with the first in the lowest bits.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer::microsoft {

/// Refuses any other width.
int64_t readBits(NodeImport &n, StringRef name, int64_t fallback);

/// The first `count` integers along the last axis of some bytes. Those of a constant stay packed,
/// as u2 or u4.
Value *unpackBits(NodeImport &n, Value *bytes, int64_t bits, Dim count);

/// The zero point that stands for a missing one: the middle of the range.
Value *middleZeroPoint(Emitter &e, const Value *integers, int64_t bits);

/// x as the kernels of accuracy_level 4 see it: rounded to i8 in blocks along its last axis, each
/// over its own largest magnitude. x itself if there is no such kernel for weights of this kind.
Value *roundedInBlocks(Emitter &e, Value *x, int64_t blockSize, int64_t weightBits);

} // namespace dlac::importer::microsoft
