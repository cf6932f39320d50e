// Products of matrices.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/integer/IntegerLayers.h"

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

/// x times the transpose of the weights, each less its zero point, in sums of a type.
Value *integerSums(OperatorImport &n, Value *x, const Operand &weights, Value *bias,
                   ElementType sum) {
  if (weights.value->element() != I16) {
    const IntegerWeights w = integerWeights(n, weights, weights.value->rank() - 2);
    return n.add(IntegerMatMulOp{{n.encoding(), w.encoding, sum}}, {x, n.folded(w.integers), bias});
  }
  const auto wide = [&](Value *operand, const TensorInfo &info) {
    return n.minus(n.cast(operand, I64), info.zeroPoints.empty() ? 0 : info.zeroPoints[0]);
  };
  return n.add(MatMulOp{.transposeB = true}, {wide(x, n.info()), wide(weights.value, *weights.info),
                                              bias ? n.cast(bias, I64) : nullptr});
}

Value *rescaleSums(OperatorImport &n, const RequantizeOp &result, Value *sums,
                   const Operand &weights) {
  const IntegerWeights w{.scales = channelScales(weights, weights.value->rank() - 2)};
  return rescale(n, result, sums, w.factors(n.encoding(), result.output));
}

Value *connectIntegers(OperatorImport &n, Value *x, Value *bias) {
  const auto &o = n.options<schema::FullyConnected>();
  const bool isWide =
      x->element() == I16 && (bias ? bias->element() == I64 : o.sum() != schema::Element_I32);
  RequantizeOp result = toResult(n, o.activation());
  result.rounding = n.input(1)->element() == I16   ? ProductRounding::Once
                    : n.info(1).stored->sparsity() ? ProductRounding::Twice
                                                   : ProductRounding::AsDouble;
  return rescaleSums(n, result, integerSums(n, x, n.operand(1), bias, isWide ? I64 : I32),
                     n.operand(1));
}

Results fullyConnected(OperatorImport &n) {
  const auto &o = n.options<schema::FullyConnected>();
  if (o.is_shuffled() || (o.quantization_spec() && o.quantization_spec()->size() > 0))
    refuse("its weights are shuffled or quantised for one kernel; convert the model with plain "
           "weights");
  expectRank(n.input(1), "its weights", 2);
  const int64_t depth = n.input(1)->size(1);
  if (depth == 0)
    refuse("its weights ", n.input(1)->type(), " have no columns");
  Value *x = n.reshape(n.input(), {floorDiv(n.input()->type().elementCount(), depth), depth});
  Value *bias = n.has(2) ? n.flatten(n.input(2)) : nullptr;
  Value *y = isFloat(x->element())
                 ? activated(n, linear(n, x, n.operand(1), bias, o.asymmetric()), o.activation())
                 : connectIntegers(n, x, bias);
  if (!o.keeps_axes())
    return y;
  expectRank(n.input(), "its input", 1, kMaxRank);
  return n.splitAxis(y, 0, ArrayRef<Dim>(n.input()->shape()).drop_back());
}

Value *swapLastAxes(Emitter &e, Value *x) {
  return e.moveAxis(x, x->rank() - 1, x->rank() - 2);
}

/// Gives two stacks of matrices the same batch axes.
void broadcastBatches(Emitter &e, Value *&a, Value *&b) {
  const int64_t rank = std::max(a->rank(), b->rank());
  a = e.raiseRank(a, rank);
  b = e.raiseRank(b, rank);
  for (int64_t axis = 0; axis < rank - 2; ++axis)
    if (a->dim(axis) != 1 && b->dim(axis) != 1)
      b = e.assumeSize(b, axis, a->dim(axis));
  const Shape batch = broadcastShapes(ArrayRef<Dim>(a->shape()).drop_back(2),
                                      ArrayRef<Dim>(b->shape()).drop_back(2));
  for (Value **matrices : {&a, &b}) {
    Shape shape = (*matrices)->shape();
    llvm::copy(batch, shape.begin());
    *matrices = e.expand(*matrices, shape);
  }
}

Results batchMatMul(OperatorImport &n) {
  const auto &o = n.options<schema::BatchMatMul>();
  expectRank(n.input(0), "the first factor", 2, kMaxRank);
  expectRank(n.input(1), "the second factor", 2, kMaxRank);
  Value *a = o.transposes_a() ? swapLastAxes(n, n.input()) : n.input(), *b = n.input(1);
  if (isFloat(b->element()))
    return n.matmul(a, o.transposes_b() ? swapLastAxes(n, b) : b);
  b = o.transposes_b() ? b : swapLastAxes(n, b);
  if (b->rank() > 2)
    broadcastBatches(n, a, b);
  const Operand weights{b, &n.info(1)};
  if (isFloat(a->element()))
    return linear(n, a, weights, nullptr, o.asymmetric());
  const bool isWide = a->element() == I16;
  Value *sums = integerSums(n, n.assumeSize(a, a->rank() - 1, b->shape().back()), weights, nullptr,
                            isWide ? I64 : I32);
  if (n.resultElement() == I32)
    return sums;
  RequantizeOp result = toResult(n);
  result.rounding = isWide ? ProductRounding::Once : ProductRounding::Twice;
  return rescaleSums(n, result, sums, weights);
}

constexpr Rule kProductRules[] = {
    {"BATCH_MATMUL", "matmul integer_matmul requantize transpose", batchMatMul},
    {"FULLY_CONNECTED", "matmul integer_matmul requantize", fullyConnected},
};

} // namespace

ArrayRef<Rule> productRules() {
  return kProductRules;
}

} // namespace dlac::importer::tflite
