// What ONNX Runtime's 8-bit quantisers write. A QLinear operator becomes Dequantize, its float
// operator and Quantize. A product whose result is a float sums exactly, in integers.
#include "frontend/onnx/rules/math/Matrices.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Quantization.h"
#include "frontend/onnx/rules/nn/Windows.h"

namespace dlac::importer::microsoft {
namespace {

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
  return qLinearUnary(
      n, [&](Value *x) { return withChannelsFirst(n, x, n.flag("channels_last"), pool); });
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
  return quantized(n, n.join(parts, n.axisAttr(parts[0]->rank())), 0, n.input(2)->element());
}

Results qGemm(NodeImport &n) {
  Value *result = gemm(n, dequantized(n, 0), dequantized(n, 3, {n.flag("transB") ? 0 : 1}),
                       dequantizedBias(n, 6, n.floatAttr("alpha", 1)));
  return n.has(7) ? quantized(n, result, 7, n.input()->element()) : result;
}

Results qLinearConvInEitherLayout(NodeImport &n) {
  return withChannelsFirst(n, n.input(), n.flag("channels_last"), [&](Value *x) {
    SmallVector<Value *> operands{x};
    while (operands.size() < n.items().size())
      operands.push_back(n.optionalInput(operands.size()));
    return importAs(n, "QLinearConv", operands);
  });
}

Results qLinearReduceMean(NodeImport &n) {
  return qLinearUnary(n, [&](Value *x) { return importAs(n, "ReduceMean", {x}); });
}

Results qLinearWhere(NodeImport &n) {
  Value *chosen = n.choose(n.input(), dequantized(n, 1), dequantized(n, 4));
  return quantized(n, chosen, 7, n.input(1)->element());
}

Results dynamicQuantizeMatMul(NodeImport &n) {
  return plusInput(n, dynamicProduct(n, n.input(0), n.input(1), n.input(2), n.optionalInput(3)), 4);
}

/// The optimiser cannot tell the two scales apart, so both are broadcast against the result.
Results matMulIntegerToFloat(NodeImport &n) {
  Value *sums = integerProduct(n, n.input(0), n.optionalInput(4), n.input(1), n.optionalInput(5));
  return plusInput(n, n.times(n.cast(sums, ElementType::F32), n.times(n.input(2), n.input(3))), 6);
}

Results matMulInteger16(NodeImport &n) {
  const bool isSigned =
      isSignedInteger(n.input(0)->element()) || isSignedInteger(n.input(1)->element());
  return n.cast(integerProduct(n, n.input(0), nullptr, n.input(1), nullptr),
                isSigned ? ElementType::I32 : ElementType::U32);
}

constexpr Rule kQuantizedRules[] = {
    {"com.microsoft.DynamicQuantizeMatMul", 1, "quantize reduce unary select matmul binary",
     dynamicQuantizeMatMul, 1},
    {"com.microsoft.MatMulInteger16", 1, "matmul", matMulInteger16, 1},
    {"com.microsoft.MatMulIntegerToFloat", 1, "matmul binary", matMulIntegerToFloat, 1},
    {"com.microsoft.QGemm", 1, "dequantize matmul quantize", qGemm, 1},
    {"com.microsoft.QLinearAdd", 1, "dequantize binary quantize", qLinearBinary<BinaryFn::Add>, 1},
    {"com.microsoft.QLinearAveragePool", 1, "dequantize pool quantize", qLinearAveragePool, 1},
    {"com.microsoft.QLinearConcat", 1, "dequantize concat quantize", qLinearConcat, 1},
    {"com.microsoft.QLinearConv", 1, "dequantize conv quantize", qLinearConvInEitherLayout, 1},
    {"com.microsoft.QLinearGlobalAveragePool", 1, "dequantize reduce quantize",
     qLinearGlobalAveragePool, 1},
    {"com.microsoft.QLinearLeakyRelu", 1, "dequantize unary quantize", qLinearLeakyRelu, 1},
    {"com.microsoft.QLinearMul", 1, "dequantize binary quantize", qLinearBinary<BinaryFn::Mul>, 1},
    {"com.microsoft.QLinearReduceMean", 1, "dequantize reduce quantize", qLinearReduceMean, 1},
    {"com.microsoft.QLinearSigmoid", 1, "dequantize unary quantize", qLinearSigmoid, 1},
    {"com.microsoft.QLinearSoftmax", 1, "dequantize softmax quantize", qLinearSoftmax, 1},
    {"com.microsoft.QLinearWhere", 1, "dequantize select quantize", qLinearWhere, 1},
};

} // namespace

ArrayRef<Rule> quantizedRules() {
  return kQuantizedRules;
}

} // namespace dlac::importer::microsoft
