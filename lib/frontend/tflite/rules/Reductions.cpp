// Operators that combine the elements along some axes.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/Selection.h"
#include "ir/ops/Sequential.h"

#include <llvm/Support/MathExtras.h>

namespace dlac::importer::tflite {
namespace {

/// In rising order. The file may repeat one.
Ints reducedAxes(OperatorImport &n) {
  std::set<int64_t> axes;
  for (const int64_t axis : n.integers(1))
    if (n.input()->rank() > 0)
      axes.insert(normalizeAxis(axis, n.input()->rank()));
  return Ints(axes.begin(), axes.end());
}

Value *reduceIntegers(OperatorImport &n, ReduceKind kind, const Ints &axes) {
  if (kind == ReduceKind::Product)
    refuse(
        "a product of quantised numbers is not supported; put it between DEQUANTIZE and QUANTIZE");
  const RequantizeOp result = toResult(n);
  FixedFactor factor = toFixedPoint(n.encoding().scale / result.output.scale);
  Value *sums = n.reduce(ReduceKind::Sum, centred(n, n.input(), n.encoding()), axes);
  if (kind == ReduceKind::Sum)
    return rescaleBy(n, result, sums, factor);
  Dim terms = 1;
  for (const int64_t axis : axes)
    terms = terms * n.input()->dim(axis);
  const int64_t count = std::max<int64_t>(terms.value(), 1);
  const int64_t shift = std::min<int64_t>({llvm::Log2_64(count), 32, 31 + factor.exponent});
  factor = {(factor.multiplier << shift) / count, factor.exponent - shift};
  return rescaleBy(n, result, sums, factor);
}

template <ReduceKind kind>
Results reduce(OperatorImport &n) {
  const Ints axes = reducedAxes(n);
  const bool selects = kind == ReduceKind::Max || kind == ReduceKind::Min;
  Value *y =
      n.isQuantized() && !selects ? reduceIntegers(n, kind, axes) : n.reduce(kind, n.input(), axes);
  if (!n.options<schema::Reducer>().keeps_axes())
    for (const int64_t axis : llvm::reverse(axes))
      y = n.squeeze(y, axis);
  return y;
}

Value *asResultIndices(OperatorImport &n, Value *indices, size_t result = 0) {
  return isInteger(n.resultElement(result)) ? n.cast(indices, n.resultElement(result)) : indices;
}

template <bool largest>
Results argReduce(OperatorImport &n) {
  const int64_t axis = normalizeAxis(n.size(1).value(), n.input()->rank());
  return asResultIndices(n, n.squeeze(n.add(ArgReduceOp{axis, largest}, {n.input()}), axis));
}

Results topK(OperatorImport &n) {
  const Node &node =
      n.addNode(TopKOp{normalizeAxis(-1, n.input()->rank()), n.size(1)}, {n.input()});
  return Values{node.output(0), asResultIndices(n, node.output(1), 1)};
}

Results cumulativeSum(OperatorImport &n) {
  const auto &o = n.options<schema::Cumsum>();
  const CumulativeOp op{normalizeAxis(n.size(1).value(), n.input()->rank()), false, o.exclusive(),
                        o.reverse()};
  if (!n.isQuantized())
    return n.add(op, {n.input()});
  return rescaleSumOfBytes(n, n.add(op, {centred(n, n.input(), n.encoding())}),
                           n.input()->dim(op.axis).most());
}

constexpr Rule kReductionRules[] = {
    {"ARG_MAX", "arg_reduce", argReduce<true>},
    {"ARG_MIN", "arg_reduce", argReduce<false>},
    {"CUMSUM", "cumulative requantize", cumulativeSum},
    {"MEAN", "reduce requantize", reduce<ReduceKind::Mean>},
    {"REDUCE_ALL", "reduce", reduce<ReduceKind::Min>},
    {"REDUCE_ANY", "reduce", reduce<ReduceKind::Max>},
    {"REDUCE_MAX", "reduce", reduce<ReduceKind::Max>},
    {"REDUCE_MIN", "reduce", reduce<ReduceKind::Min>},
    {"REDUCE_PROD", "reduce", reduce<ReduceKind::Product>},
    {"SUM", "reduce requantize", reduce<ReduceKind::Sum>},
    {"TOPK_V2", "top_k", topK},
};

} // namespace

ArrayRef<Rule> reductionRules() {
  return kReductionRules;
}

} // namespace dlac::importer::tflite
