// What ONNX Runtime's 8-bit quantisers write. A QLinear operator has the arithmetic of its kernel
// for AVX2, or else becomes Dequantize, its float operator and Quantize. A product whose result is
// a float sums exactly, in integers.
#include "frontend/onnx/rules/math/Matrices.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/AutoPad.h"
#include "frontend/onnx/rules/nn/Quantization.h"
#include "frontend/onnx/rules/nn/Windows.h"
#include "ir/ops/MatMul.h"

namespace dlac::importer::microsoft {
namespace {

Value *floatZeroPoint(NodeImport &n, size_t index) {
  return n.has(index) ? n.cast(n.scalarInput(index), ElementType::F32)
                      : n.scalar(ElementType::F32, 0);
}

/// Some kernels add the zero point before they round, which decides ties.
Value *fromUnrounded(NodeImport &n, Value *unrounded, size_t scaleIndex) {
  Value *steps = n.minus(n.unary(UnaryFn::Round, unrounded), floatZeroPoint(n, scaleIndex + 1));
  return fromSteps(n, steps, scaleIndex, n.input()->element());
}

/// a * b + c with one rounding, where a is a byte's number, so that the product is exact in f64.
Value *fusedMultiplyAdd(Emitter &e, Value *a, Value *b, Value *c) {
  const auto wide = [&](Value *x) { return e.cast(x, ElementType::F64); };
  return e.cast(e.plus(e.times(wide(a), wide(b)), wide(c)), ElementType::F32);
}

/// Whether a stays the same along the innermost axis on which the result has several elements.
bool repeatsInnermost(const Value *a, const Value *b) {
  for (int64_t back = 1; back <= a->rank(); ++back) {
    if (a->dim(a->rank() - back) != 1)
      return false;
    if (back <= b->rank() && b->dim(b->rank() - back) != 1)
      break;
  }
  return true;
}

Value *binaryInReals(NodeImport &n, BinaryFn fn) {
  return quantized(n, n.apply(fn, dequantized(n, 0), dequantized(n, 3)), 6, n.input()->element());
}

Results qLinearAdd(NodeImport &n) {
  if (!followsKernel(n, {0, 3}, 6))
    return binaryInReals(n, BinaryFn::Add);
  struct Addend {
    Value *bytes, *ratio, *zeroPoint;
  };
  const auto addend = [&](size_t first) {
    Value *zeroPoint = floatZeroPoint(n, first + 2);
    Value *bytes = n.plus(stepsOf(n, first), zeroPoint);
    return Addend{bytes, n.over(n.scalarInput(first + 1), n.scalarInput(6)), zeroPoint};
  };
  Addend a = addend(0), b = addend(3);
  if (repeatsInnermost(n.input(0), n.input(3)))
    std::swap(a, b);
  Value *zeros = fusedMultiplyAdd(n, a.zeroPoint, a.ratio, n.times(b.ratio, b.zeroPoint));
  Value *rest = fusedMultiplyAdd(n, b.bytes, b.ratio, n.minus(floatZeroPoint(n, 7), zeros));
  return fromUnrounded(n, fusedMultiplyAdd(n, a.bytes, a.ratio, rest), 6);
}

Results qLinearMul(NodeImport &n) {
  if (!followsKernel(n, {0, 3}, 6))
    return binaryInReals(n, BinaryFn::Mul);
  Value *ratio = n.over(n.times(n.scalarInput(1), n.scalarInput(4)), n.scalarInput(6));
  Value *a = stepsOf(n, 0), *b = stepsOf(n, 3);
  Value *steps = n.times(n.times(a, b), ratio);
  return fromUnrounded(n, n.plus(steps, floatZeroPoint(n, 7)), 6);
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
  const auto softmax = [&](Value *x) {
    const int64_t axis = n.axisAttr(x->rank(), -1);
    Value *rows = n.intAttr("opset") < 13 ? n.mergeAxes(x, axis, x->rank()) : x;
    return n.reshape(n.add(SoftmaxOp{axis}, {rows}), x->shape());
  };
  if (!followsKernel(n, {0}, 3))
    return qLinearUnary(n, softmax);
  Value *stepsInOne = n.unary(UnaryFn::Floor, n.over(1.0, n.scalarInput(3)));
  return fromSteps(n, n.times(softmax(dequantized(n, 0)), stepsInOne), 3, n.input()->element());
}

Value *pooled(NodeImport &n, Value *x, llvm::function_ref<Value *(Value *)> pool) {
  return withChannelsFirst(n, x, n.flag("channels_last"), pool);
}

Results qLinearGlobalAveragePool(NodeImport &n) {
  const auto mean = [&](Value *x) {
    return n.reduce(ReduceKind::Mean, x, axesBetween(2, x->rank()));
  };
  if (!followsKernel(n, {0}, 3))
    return qLinearUnary(n, [&](Value *x) { return pooled(n, x, mean); });
  Value *steps = pooled(n, stepsOf(n, 0), [&](Value *x) {
    const Dim count = product(ArrayRef<Dim>(x->shape()).drop_front(2));
    // The sum comes back from the mean, for which the C target has a tuned kernel.
    Value *sums = n.unary(UnaryFn::Round, n.times(mean(x), count));
    return n.times(sums, n.over(n.scalarInput(1), n.times(n.scalarInput(3), count)));
  });
  return fromSteps(n, steps, 3, n.input()->element());
}

/// Whether the one window is the whole image.
bool coversImage(NodeImport &n) {
  expectRank(n.input(), "its input", 3, kMaxRank);
  const ArrayRef<Dim> image = ArrayRef<Dim>(n.input()->shape())
                                  .slice(n.flag("channels_last") ? 1 : 2, n.input()->rank() - 2);
  return Shape(image.begin(), image.end()) == toShape(n.intsAttr("kernel_shape")) &&
         !isSame(readAutoPad(n)) &&
         llvm::all_of(n.intsAttr("pads", Ints()), [](int64_t pad) { return pad == 0; });
}

Results qLinearAveragePool(NodeImport &n) {
  const auto average = [&](Value *x) {
    return pooled(n, x, [&](Value *image) { return averagePool(n, image); });
  };
  if (!followsKernel(n, {0}, 3))
    return qLinearUnary(n, average);
  if (coversImage(n)) {
    n.ignoreAttrs({"ceil_mode", "count_include_pad", "strides"});
    return qLinearGlobalAveragePool(n);
  }
  Value *steps = n.over(average(dequantized(n, 0)), n.scalarInput(3));
  return fromUnrounded(n, n.plus(steps, floatZeroPoint(n, 4)), 3);
}

Results qLinearConcat(NodeImport &n) {
  SmallVector<Value *> parts{dequantized(n, 2)};
  for (size_t first = 5; first < n.items().size(); first += 3)
    parts.push_back(dequantized(n, first));
  return quantized(n, n.join(parts, n.axisAttr(parts[0]->rank())), 0, n.input(2)->element());
}

Value *gemmInSteps(NodeImport &n) {
  const MatMulOp op{n.flag("transA"), n.flag("transB")};
  expectRank(n.input(0), "A", 2);
  expectRank(n.input(3), "B", 2);
  Value *a = stepsOf(n, 0), *b = stepsOf(n, 3, {op.transposeB ? 0 : 1});
  Value *sums = n.add(op, {n.assumeSize(a, !op.transposeA, b->dim(op.transposeB)), b});
  if (n.has(6))
    sums = n.plus(sums, n.cast(n.input(6), ElementType::F32));
  Value *scales =
      n.times(n.scaled(n.scalarInput(1), n.floatAttr("alpha", 1)), n.flatten(n.input(4)));
  if (!n.has(7))
    return n.times(sums, scales);
  return fromSteps(n, n.times(sums, n.over(scales, n.scalarInput(7))), 7, n.input()->element());
}

Results qGemm(NodeImport &n) {
  if (followsKernel(n, {0, 3}, 7))
    return gemmInSteps(n);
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
    {"com.microsoft.QLinearAdd", 1, "dequantize binary quantize", qLinearAdd, 1},
    {"com.microsoft.QLinearAveragePool", 1, "dequantize pool quantize", qLinearAveragePool, 1},
    {"com.microsoft.QLinearConcat", 1, "dequantize concat quantize", qLinearConcat, 1},
    {"com.microsoft.QLinearConv", 1, "dequantize conv quantize", qLinearConvInEitherLayout, 1},
    {"com.microsoft.QLinearGlobalAveragePool", 1, "dequantize reduce quantize",
     qLinearGlobalAveragePool, 1},
    {"com.microsoft.QLinearLeakyRelu", 1, "dequantize unary quantize", qLinearLeakyRelu, 1},
    {"com.microsoft.QLinearMul", 1, "dequantize binary quantize", qLinearMul, 1},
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
