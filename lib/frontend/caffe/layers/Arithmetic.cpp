// Sums, products and maxima of blobs.
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Selection.h"

namespace dlac::importer::caffe {
namespace {

Tops eltwise(LayerImport &n) {
  const std::string operation = n.word("operation");
  const std::vector<double> coefficients = n.numbers("coeff");
  if (!coefficients.empty())
    expectLength("its coeff", coefficients.size(), int64_t(n.bottoms().size()));
  if (!coefficients.empty() && operation == "PROD")
    refuse("only a SUM takes coefficients");
  const BinaryFn fn = operation == "SUM"    ? BinaryFn::Add
                      : operation == "PROD" ? BinaryFn::Mul
                                            : BinaryFn::Max;
  Value *result = nullptr;
  for (size_t index = 0; index < n.bottoms().size(); ++index) {
    Value *term = n.withShape(n.bottom(index), n.bottom()->shape(),
                              "its bottom " + quoted(n.layer().bottoms[index]));
    // Caffe lets a MAX have coefficients, and does not use them.
    const double factor = coefficients.empty() || fn != BinaryFn::Add ? 1 : coefficients[index];
    if (result && factor == -1)
      result = n.minus(result, term);
    else
      result = result ? n.apply(fn, result, n.scaled(term, factor)) : n.scaled(term, factor);
  }
  return result;
}

/// The axes of the first bottom along which the operand of a Scale or a Bias varies.
struct OperandAxes {
  int64_t first = 0;
  Shape shape;
};

OperandAxes operandAxes(const LayerImport &n) {
  const ArrayRef<Dim> all = n.bottom()->shape();
  const int64_t count = n.bottoms().size() > 1 ? n.bottom(1)->rank() : n.integer("num_axes");
  if (count == 0)
    return {};
  const ArrayRef<Dim> rest = all.drop_front(n.axis());
  if (count < -1 || count > int64_t(rest.size()))
    refuse("its operand has ", count, " axes, which do not fit ", n.bottom()->type(), " from axis ",
           n.axis(), " on");
  return {n.axis(), Shape(rest.begin(), count < 0 ? rest.end() : rest.begin() + count)};
}

Value *learnedOperand(LayerImport &n, StringRef filler) {
  const OperandAxes axes = operandAxes(n);
  return n.placeAt(n.learned(axes.shape, filler), axes.first, n.bottom()->rank());
}

Value *givenOrLearnedOperand(LayerImport &n) {
  if (n.bottoms().size() == 1)
    return learnedOperand(n, "filler");
  OperandAxes axes = operandAxes(n);
  // Gates of [N, C, 1, 1] are common in converted networks, and can mean nothing else.
  for (auto axis = int64_t(axes.shape.size()); axis-- > 0 && n.bottom(1)->dim(axis) == 1;)
    axes.shape[axis] = 1;
  return n.placeAt(n.withShape(n.bottom(1), axes.shape, "its second bottom"), axes.first,
                   n.bottom()->rank());
}

Tops scale(LayerImport &n) {
  Value *product = n.times(n.bottom(), givenOrLearnedOperand(n));
  return n.flag("bias_term") ? n.plus(product, learnedOperand(n, "bias_filler")) : product;
}

Tops bias(LayerImport &n) {
  return n.plus(n.bottom(), givenOrLearnedOperand(n));
}

/// SENet's: a gate for each channel times x, plus y.
Tops axpy(LayerImport &n) {
  Value *x = n.bottom(1);
  expectRank(x, "its second bottom", 2, kMaxRank);
  Shape gateShape(std::max<int64_t>(n.bottom()->rank(), 2), 1);
  std::copy_n(x->shape().begin(), 2, gateShape.begin());
  Value *gates =
      n.reshape(n.withShape(n.bottom(), gateShape, "its first bottom"), {x->dim(0), x->dim(1)});
  return n.plus(n.times(x, n.placeAt(gates, 0, x->rank())),
                n.withShape(n.bottom(2), x->shape(), "its third bottom"));
}

Tops innerProduct(LayerImport &n) {
  const int64_t axis = n.axis(), outputs = n.positive("num_output");
  Value *rows = n.mergeAxes(n.bottom(), axis, n.bottom()->rank());
  const Dim inputs = rows->dim(axis);
  const bool isTransposed = n.flag("transpose");
  SmallVector<Value *> operands{
      n.raiseRank(rows, std::max<int64_t>(rows->rank(), 2)),
      n.learned(isTransposed ? Shape{inputs, outputs} : Shape{outputs, inputs}, "weight_filler")};
  if (n.flag("bias_term"))
    operands.push_back(n.learned(Dim(outputs), "bias_filler"));
  Value *result = n.add(MatMulOp{.transposeB = !isTransposed}, operands);
  return axis == 0 ? n.squeeze(result, 0) : result;
}

Tops embed(LayerImport &n) {
  const int64_t outputs = n.positive("num_output");
  Value *table = n.learned({n.positive("input_dim"), outputs}, "weight_filler");
  Value *rows = n.gather(table, n.cast(n.bottom(), ElementType::I64));
  return n.flag("bias_term") ? n.plus(rows, n.learned(Dim(outputs), "bias_filler")) : rows;
}

Tops reduction(LayerImport &n) {
  const std::string operation = n.word("operation");
  const int64_t axis = n.axis();
  Value *x = n.bottom();
  Value *terms = operation == "ASUM"    ? n.unary(UnaryFn::Abs, x)
                 : operation == "SUMSQ" ? n.times(x, x)
                                        : x;
  Value *result = n.reduce(operation == "MEAN" ? ReduceKind::Mean : ReduceKind::Sum, terms,
                           axesBetween(axis, x->rank()));
  return n.scaled(n.reshape(result, Shape(x->shape().begin(), x->shape().begin() + axis)),
                  n.number("coeff"));
}

/// Among equal values, Caffe takes the highest index first.
Value *indicesOfLargest(LayerImport &n, Value *x, int64_t axis, int64_t count) {
  if (count == 1)
    return n.add(ArgReduceOp{.axis = axis, .selectLast = true}, {x});
  return n.minus(x->dim(axis) - 1, n.addNode(TopKOp{axis, count}, {n.reverse(x, axis)}).output(1));
}

Tops argMax(LayerImport &n) {
  const int64_t count = n.positive("top_k"), rank = n.bottom()->rank();
  const bool hasAxis = n.has("axis");
  const int64_t axis = hasAxis ? n.axis() : 2;
  Value *x =
      hasAxis ? n.bottom() : n.unsqueeze(n.mergeAxes(n.bottom(), 1, std::max<int64_t>(rank, 1)), 1);
  Value *result = n.cast(indicesOfLargest(n, x, axis, count), ElementType::F32);
  if (n.flag("out_max_val")) {
    Value *values =
        count == 1 ? n.reduce(ReduceKind::Max, x, {axis}) : n.add(TopKOp{axis, count}, {x});
    result = hasAxis ? values : n.concat({result, values}, 1);
  }
  return n.placeAt(result, 0, std::max(rank, result->rank()));
}

constexpr LayerRule kArithmeticLayers[] = {
    {"ArgMax", "argmax_param", "arg_reduce top_k", argMax},
    {"Axpy", "", "binary", axpy, 3, 3},
    {"Bias", "bias_param", "binary", bias, 1, 2},
    {"Eltwise", "eltwise_param", "binary", eltwise, 2, kAnyCount},
    {"Embed", "embed_param", "gather binary", embed},
    {"InnerProduct", "inner_product_param", "matmul", innerProduct},
    {"Reduction", "reduction_param", "reduce unary binary", reduction},
    {"Scale", "scale_param", "binary", scale, 1, 2},
};

} // namespace

ArrayRef<LayerRule> arithmeticLayers() {
  return kArithmeticLayers;
}

} // namespace dlac::importer::caffe
