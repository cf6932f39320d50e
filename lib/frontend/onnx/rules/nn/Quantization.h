// What the rules of quantised operators share. A zero point may always be null.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// Along which axis a scale or a zero point varies, and how many elements share one entry.
struct Granularity {
  int64_t axis = 1;
  int64_t blockSize = 0;
};

Value *dequantize(Emitter &e, Value *x, Value *scale, Value *zeroPoint, Granularity granularity);
/// The input at `first`, whose scale and zero point follow it.
Value *dequantized(NodeImport &n, size_t first, Granularity granularity = {});
/// With the scale at `scaleIndex`, which the zero point follows.
Value *quantized(NodeImport &n, Value *x, size_t scaleIndex, ElementType usualStorage);
/// An integer bias, whose scale is the product of those of the two factors at inputs 0 and 3. Null
/// if it is absent.
Value *dequantizedBias(NodeImport &n, size_t index, double factor = 1);

/// Whether the node gets the arithmetic of ONNX Runtime's kernel. That takes bytes at `tensors`,
/// and one f32 scale each for input 0 and for the result, if that has one.
bool followsKernel(NodeImport &n, ArrayRef<size_t> tensors, size_t resultScaleIndex);
/// The input at `first` less its zero point, in f32. Sums of products of such steps are exact below
/// 2^24, in any order.
Value *stepsOf(NodeImport &n, size_t first, Granularity granularity = {});
/// Rounds to whole steps, and adds the zero point that follows the scale at `scaleIndex`.
Value *fromSteps(NodeImport &n, Value *steps, size_t scaleIndex, ElementType usualStorage);

/// ONNX's MatMulInteger.
Value *integerProduct(Emitter &e, Value *a, Value *aZeroPoint, Value *b, Value *bZeroPoint);
/// x, rounded to u8 over its own range, times integer weights. The sums are exact until they are
/// scaled.
Value *dynamicProduct(Emitter &e, Value *x, Value *weights, Value *scale, Value *zeroPoint);

} // namespace dlac::importer
