// Quantised operators. Each fused one becomes Dequantize, its float operator, and Quantize.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/math/Matrices.h"
#include "frontend/onnx/rules/nn/Windows.h"

namespace dlac::importer {
namespace {

using enum ElementType;

/// Along which axis a scale or a zero point varies, and how many elements share one entry.
struct Granularity {
  int64_t axis = 1;
  int64_t blockSize = 0;
};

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

Value *dequantize(Emitter &e, Value *x, Value *scale, Value *zeroPoint, Granularity granularity) {
  const auto operands = withParameters(e, x, scale, zeroPoint, x->element(), granularity);
  return e.add(DequantizeOp{blocksFor(operands, granularity)}, operands);
}

/// The input at `first`, whose scale and zero point follow it.
Value *dequantized(NodeImport &n, size_t first, Granularity granularity = {}) {
  return dequantize(n, n.input(first), n.input(first + 1), n.optionalInput(first + 2), granularity);
}

/// With the scale at `scaleIndex`, which the zero point follows.
Value *quantized(NodeImport &n, Value *x, size_t scaleIndex, ElementType usualStorage) {
  return n.add(QuantizeOp{}, withParameters(n, x, n.input(scaleIndex),
                                            n.optionalInput(scaleIndex + 1), usualStorage, {}));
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

Results dynamicQuantizeLinear(NodeImport &n) {
  constexpr double kSteps = 255;
  Value *x = n.input();
  const auto extreme = [&](ReduceKind kind) {
    return n.reshape(n.reduce(kind, x, axesBetween(0, x->rank())), {});
  };
  Value *low = n.minimum(extreme(ReduceKind::Min), 0),
        *high = n.maximum(extreme(ReduceKind::Max), 0);
  Value *scale = n.choose(n.equal(high, low), 1, n.over(n.minus(high, low), kSteps));
  Value *zeroPoint = n.add(QuantizeOp{}, {n.unary(UnaryFn::Neg, low), scale, n.scalar(U8, 0)});
  return {n.add(QuantizeOp{}, withParameters(n, x, scale, zeroPoint, U8, {})), scale, zeroPoint};
}

/// An integer bias, whose scale is the product of those of the two factors at inputs 0 and 3.
Value *dequantizedBias(NodeImport &n, size_t index, double factor = 1) {
  if (!n.has(index))
    return nullptr;
  Value *scale = n.scaled(n.times(n.flatten(n.input(1)), n.flatten(n.input(4))), factor);
  return dequantize(n, n.input(index), scale, nullptr, {-1});
}

Results qLinearConv(NodeImport &n) {
  Value *result = convolve(n, dequantized(n, 0), dequantized(n, 3, {0}), dequantizedBias(n, 8));
  return quantized(n, result, 6, U8);
}

Results qLinearMatMul(NodeImport &n) {
  return quantized(n, n.matmul(dequantized(n, 0, {-2}), dequantized(n, 3, {-1})), 6, U8);
}

/// The input as i32, less the zero point that stands two places after it.
Value *centred(NodeImport &n, size_t index, int64_t axis) {
  Value *x = n.cast(n.input(index), I32);
  return n.has(index + 2) ? n.minus(x, spread(n, n.cast(n.input(index + 2), I32), x, {axis})) : x;
}

Results convInteger(NodeImport &n) {
  return convolve(n, centred(n, 0, 1), centred(n, 1, 0), nullptr);
}

Results matMulInteger(NodeImport &n) {
  return n.matmul(centred(n, 0, -2), centred(n, 1, -1));
}

// ONNX Runtime's quantiser writes those below, in the domain com.microsoft.

template <BinaryFn fn>
Results qLinearBinary(NodeImport &n) {
  return quantized(n, n.apply(fn, dequantized(n, 0), dequantized(n, 3)), 6, n.input()->element());
}

Results qLinearUnary(NodeImport &n, llvm::function_ref<Value *(Value *)> body) {
  return quantized(n, body(dequantized(n, 0)), 3, n.input()->element());
}

Results qLinearSigmoid(NodeImport &n) {
  return qLinearUnary(n, [&](Value *x) { return n.unary(UnaryFn::Sigmoid, x); });
}

Results qLinearLeakyRelu(NodeImport &n) {
  return qLinearUnary(
      n, [&](Value *x) { return n.unary(UnaryFn::LeakyRelu, x, n.floatAttr("alpha", 0.01F)); });
}

Results qLinearSoftmax(NodeImport &n) {
  return qLinearUnary(n, [&](Value *x) {
    const int64_t axis = n.axisAttr(x->rank(), -1);
    Value *rows = n.intAttr("opset") < 13 ? n.mergeAxes(x, axis, x->rank()) : x;
    return n.reshape(n.add(SoftmaxOp{axis}, {rows}), x->shape());
  });
}

Results qLinearPool(NodeImport &n, llvm::function_ref<Value *(Value *)> pool) {
  return qLinearUnary(n, [&](Value *x) {
    expectRank(x, "its input", 3, kMaxRank);
    const int64_t channelAxis = n.flag("channels_last") ? x->rank() - 1 : 1;
    return n.moveAxis(pool(n.moveAxis(x, channelAxis, 1)), 1, channelAxis);
  });
}

Results qLinearAveragePool(NodeImport &n) {
  return qLinearPool(n, [&](Value *x) { return averagePool(n, x); });
}

Results qLinearGlobalAveragePool(NodeImport &n) {
  return qLinearPool(
      n, [&](Value *x) { return n.reduce(ReduceKind::Mean, x, axesBetween(2, x->rank())); });
}

Results qLinearConcat(NodeImport &n) {
  SmallVector<Value *> parts{dequantized(n, 2)};
  for (size_t first = 5; first < n.items().size(); first += 3)
    parts.push_back(dequantized(n, first));
  return quantized(n, n.join(parts, n.axisAttr(parts[0]->rank())), 0, U8);
}

Results qGemm(NodeImport &n) {
  Value *result = gemm(n, dequantized(n, 0), dequantized(n, 3, {n.flag("transB") ? 0 : 1}),
                       dequantizedBias(n, 6, n.floatAttr("alpha", 1)));
  return n.has(7) ? quantized(n, result, 7, n.input()->element()) : result;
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
    {"com.microsoft.QGemm", 1, "dequantize matmul quantize", qGemm, 1},
    {"com.microsoft.QLinearAdd", 1, "dequantize binary quantize", qLinearBinary<BinaryFn::Add>, 1},
    {"com.microsoft.QLinearAveragePool", 1, "dequantize pool quantize", qLinearAveragePool, 1},
    {"com.microsoft.QLinearConcat", 1, "dequantize concat quantize", qLinearConcat, 1},
    {"com.microsoft.QLinearGlobalAveragePool", 1, "dequantize reduce quantize",
     qLinearGlobalAveragePool, 1},
    {"com.microsoft.QLinearLeakyRelu", 1, "dequantize unary quantize", qLinearLeakyRelu, 1},
    {"com.microsoft.QLinearMul", 1, "dequantize binary quantize", qLinearBinary<BinaryFn::Mul>, 1},
    {"com.microsoft.QLinearSigmoid", 1, "dequantize unary quantize", qLinearSigmoid, 1},
    {"com.microsoft.QLinearSoftmax", 1, "dequantize softmax quantize", qLinearSoftmax, 1},
    {"com.microsoft.QuantizeLinear", 1, "quantize", quantizeLinear, 1},
};

} // namespace

ArrayRef<Rule> quantizationRules() {
  return kQuantizationRules;
}

} // namespace dlac::importer
