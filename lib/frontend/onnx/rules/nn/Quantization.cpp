// ONNX's quantised operators. A fused one computes in steps, as ONNX Runtime does, or else becomes
// Dequantize, its float operator, and Quantize.
#include "frontend/onnx/rules/nn/Quantization.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/nn/Windows.h"

namespace dlac::importer {
namespace {

using enum ElementType;

/// A scale or a zero point, ready to be broadcast against x.
Value *spread(Emitter &e, Value *parameter, const Value *x, Granularity granularity) {
  if (parameter->type().elementCount() == 1)
    return e.reshape(parameter, Shape(x->rank(), 1));
  const int64_t axis = normalizeAxis(granularity.axis, x->rank());
  if (granularity.blockSize != 0)
    expectRank(parameter, "a blocked scale", x->rank());
  return parameter->rank() == 1 ? e.placeAt(parameter, axis, x->rank())
                                : e.raiseRank(parameter, x->rank());
}

Blocks blocksFor(ArrayRef<Value *> operands, Granularity granularity) {
  if (granularity.blockSize == 0 || operands[1]->type().elementCount() == 1)
    return {};
  return {normalizeAxis(granularity.axis, operands[0]->rank()), granularity.blockSize};
}

/// (x, scale, zero point), as QuantizeOp and DequantizeOp take them. The zero point may be null.
SmallVector<Value *> withParameters(Emitter &e, Value *x, Value *scale, Value *zeroPoint,
                                    ElementType storage, Granularity granularity) {
  if (!zeroPoint)
    zeroPoint = e.constant(Tensor(TensorType{storage, scale->shape()}));
  scale = spread(e, e.cast(scale, F32), x, granularity);
  zeroPoint = spread(e, zeroPoint, x, granularity);
  const Shape shape = broadcastShapes(scale->shape(), zeroPoint->shape());
  return {x, e.expand(scale, shape), e.expand(zeroPoint, shape)};
}

Granularity readGranularity(NodeImport &n) {
  return {n.intAttr("axis", 1), n.intAttr("block_size", 0)};
}

Results quantizeLinear(NodeImport &n) {
  n.ignoreAttrs({"precision"});
  const Granularity granularity = readGranularity(n);
  const auto operands = withParameters(n, n.cast(n.input(), F32), n.input(1), n.optionalInput(2),
                                       n.elementAttr("output_dtype", U8), granularity);
  return n.add(QuantizeOp{n.flag("saturate", true), blocksFor(operands, granularity)}, operands);
}

Results dequantizeLinear(NodeImport &n) {
  const ElementType usual = n.modelElement(1) == F8E8M0 ? F32 : n.modelElement(1);
  return n.typed(dequantized(n, 0, readGranularity(n)), n.elementAttr("output_dtype", usual));
}

/// What turns a sum of products into steps of the result, for each output channel.
Value *multipliersOf(NodeImport &n) {
  return n.over(n.times(n.scalarInput(1), n.input(4)), n.scalarInput(6));
}

Results qLinearConv(NodeImport &n) {
  if (followsKernel(n, {0, 3}, 6) && n.input(4)->rank() <= 1) {
    Value *bias = n.has(8) ? n.cast(n.input(8), F32) : nullptr;
    Value *sums = convolve(n, stepsOf(n, 0), stepsOf(n, 3, {0}), bias);
    return fromSteps(n, n.times(sums, spread(n, multipliersOf(n), sums, {1})), 6, U8);
  }
  Value *result = convolve(n, dequantized(n, 0), dequantized(n, 3, {0}), dequantizedBias(n, 8));
  return quantized(n, result, 6, U8);
}

Results qLinearMatMul(NodeImport &n) {
  if (followsKernel(n, {0, 3}, 6) && n.input(4)->rank() <= 1) {
    Value *sums = n.matmul(stepsOf(n, 0, {-2}), stepsOf(n, 3, {-1}));
    return fromSteps(n, n.times(sums, spread(n, multipliersOf(n), sums, {-1})), 6, U8);
  }
  return quantized(n, n.matmul(dequantized(n, 0, {-2}), dequantized(n, 3, {-1})), 6, U8);
}

struct DynamicallyQuantized {
  Value *integers;
  Value *scale;
  Value *zeroPoint;
};

DynamicallyQuantized quantizeDynamically(Emitter &e, Value *x) {
  constexpr double kSteps = 255;
  const auto extreme = [&](ReduceKind kind) {
    return e.reshape(e.reduce(kind, x, axesBetween(0, x->rank())), {});
  };
  Value *low = e.minimum(extreme(ReduceKind::Min), 0),
        *high = e.maximum(extreme(ReduceKind::Max), 0);
  Value *scale = e.choose(e.equal(high, low), 1, e.over(e.minus(high, low), kSteps));
  Value *zeroPoint = e.add(QuantizeOp{}, {e.unary(UnaryFn::Neg, low), scale, e.scalar(U8, 0)});
  return {e.add(QuantizeOp{}, withParameters(e, x, scale, zeroPoint, U8, {})), scale, zeroPoint};
}

Results dynamicQuantizeLinear(NodeImport &n) {
  const DynamicallyQuantized x = quantizeDynamically(n, n.input());
  return {x.integers, x.scale, x.zeroPoint};
}

/// As i32, less the zero point if there is one.
Value *centred(Emitter &e, Value *x, Value *zeroPoint, int64_t axis) {
  x = e.cast(x, I32);
  return zeroPoint ? e.minus(x, spread(e, e.cast(zeroPoint, I32), x, {axis})) : x;
}

Results convInteger(NodeImport &n) {
  return convolve(n, centred(n, n.input(0), n.optionalInput(2), 1),
                  centred(n, n.input(1), n.optionalInput(3), 0), nullptr);
}

Results matMulInteger(NodeImport &n) {
  return integerProduct(n, n.input(0), n.optionalInput(2), n.input(1), n.optionalInput(3));
}

constexpr Rule kQuantizationRules[] = {
    {"ConvInteger", 10, "conv binary", convInteger},
    {"DequantizeLinear", 10, "dequantize", dequantizeLinear},
    {"DynamicQuantizeLinear", 11, "quantize reduce unary binary select", dynamicQuantizeLinear},
    {"MatMulInteger", 10, "matmul binary", matMulInteger},
    {"QLinearConv", 10, "dequantize conv quantize", qLinearConv},
    {"QLinearMatMul", 10, "dequantize matmul quantize", qLinearMatMul},
    {"QuantizeLinear", 10, "quantize", quantizeLinear},
    {"com.microsoft.DequantizeLinear", 1, "dequantize", dequantizeLinear, 1},
    {"com.microsoft.QuantizeLinear", 1, "quantize", quantizeLinear, 1},
};

} // namespace

Value *dequantize(Emitter &e, Value *x, Value *scale, Value *zeroPoint, Granularity granularity) {
  const auto operands = withParameters(e, x, scale, zeroPoint, x->element(), granularity);
  return e.add(DequantizeOp{blocksFor(operands, granularity)}, operands);
}

Value *dequantized(NodeImport &n, size_t first, Granularity granularity) {
  return dequantize(n, n.input(first), n.input(first + 1), n.optionalInput(first + 2), granularity);
}

Value *quantized(NodeImport &n, Value *x, size_t scaleIndex, ElementType usualStorage) {
  return n.add(QuantizeOp{}, withParameters(n, x, n.input(scaleIndex),
                                            n.optionalInput(scaleIndex + 1), usualStorage, {}));
}

Value *dequantizedBias(NodeImport &n, size_t index, double factor) {
  if (!n.has(index))
    return nullptr;
  Value *scale = n.scaled(n.times(n.flatten(n.input(1)), n.flatten(n.input(4))), factor);
  return dequantize(n, n.input(index), scale, nullptr, {-1});
}

bool followsKernel(NodeImport &n, ArrayRef<size_t> tensors, size_t resultScaleIndex) {
  const Session &session = n.scope().session();
  const auto isByte = [&](size_t index) {
    return !n.has(index) || n.modelElement(index) == I8 || n.modelElement(index) == U8;
  };
  const auto isOneFloat = [&](size_t index) {
    return !n.has(index) ||
           (n.modelElement(index) == F32 && n.input(index)->type().elementCount() == 1);
  };
  return session.options.followsIntegerKernels && !session.model.followsOnnxText() &&
         llvm::all_of(tensors, isByte) && isByte(resultScaleIndex + 1) && isOneFloat(1) &&
         isOneFloat(resultScaleIndex);
}

Value *stepsOf(NodeImport &n, size_t first, Granularity granularity) {
  return dequantize(n, n.input(first), n.scalar(F32, 1), n.optionalInput(first + 2), granularity);
}

Value *fromSteps(NodeImport &n, Value *steps, size_t scaleIndex, ElementType usualStorage) {
  return n.add(QuantizeOp{}, withParameters(n, steps, n.scalar(F32, 1),
                                            n.optionalInput(scaleIndex + 1), usualStorage, {}));
}

Value *integerProduct(Emitter &e, Value *a, Value *aZeroPoint, Value *b, Value *bZeroPoint) {
  return e.matmul(centred(e, a, aZeroPoint, -2), centred(e, b, bZeroPoint, -1));
}

Value *dynamicProduct(Emitter &e, Value *x, Value *weights, Value *scale, Value *zeroPoint) {
  const DynamicallyQuantized a = quantizeDynamically(e, x);
  Value *sums = integerProduct(e, a.integers, a.zeroPoint, weights, zeroPoint);
  return e.times(e.cast(sums, F32), e.times(a.scale, scale));
}

ArrayRef<Rule> quantizationRules() {
  return kQuantizationRules;
}

} // namespace dlac::importer
