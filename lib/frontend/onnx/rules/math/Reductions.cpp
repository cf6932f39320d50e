// Operators that combine the elements along some axes.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/Choices.h"

#include <cfloat>

namespace dlac::importer {
namespace {

/// Gives a result in which the reduced axes stay.
using Reduction = Value *(*)(Emitter &e, Value *x, const Ints &axes);

template <ReduceKind kind>
Value *plain(Emitter &e, Value *x, const Ints &axes) {
  return e.reduce(kind, x, axes);
}

Value *sumOfMagnitudes(Emitter &e, Value *x, const Ints &axes) {
  return e.reduce(ReduceKind::Sum, e.unary(UnaryFn::Abs, x), axes);
}

Value *sumOfSquares(Emitter &e, Value *x, const Ints &axes) {
  return e.reduce(ReduceKind::Sum, e.times(x, x), axes);
}

Value *euclideanNorm(Emitter &e, Value *x, const Ints &axes) {
  return e.unary(UnaryFn::Sqrt, sumOfSquares(e, x, axes));
}

Value *logSum(Emitter &e, Value *x, const Ints &axes) {
  return e.unary(UnaryFn::Log, e.reduce(ReduceKind::Sum, x, axes));
}

Value *logSumExp(Emitter &e, Value *x, const Ints &axes) {
  Value *largest = e.reduce(ReduceKind::Max, x, axes);
  // An infinite shift would make NaNs.
  const double most = x->element() == ElementType::F64 ? DBL_MAX : FLT_MAX;
  Value *shift = e.unary(UnaryFn::Clip, largest, -most, most);
  return e.plus(logSum(e, e.unary(UnaryFn::Exp, e.minus(x, shift)), axes), shift);
}

/// Integers are reduced as real numbers, and the result is truncated.
template <Reduction reduction>
Value *inReals(Emitter &e, Value *x, const Ints &axes) {
  const ElementType real = isFloat(x->element()) ? x->element() : ElementType::F64;
  return e.cast(reduction(e, e.cast(x, real), axes), x->element());
}

Value *applyKeepDims(NodeImport &n, Value *reduced, const Ints &axes) {
  if (n.flag("keepdims", true))
    return reduced;
  Shape shape;
  for (int64_t axis = 0; axis < reduced->rank(); ++axis)
    if (!llvm::is_contained(axes, axis))
      shape.push_back(reduced->dim(axis));
  return n.reshape(reduced, shape);
}

template <Reduction reduction>
Results reduce(NodeImport &n) {
  Value *x = n.input();
  if (!n.isKnown(1))
    return forEachSetOfAxes(n, 1, x->rank(), reduce<reduction>, n.flag("keepdims", true));
  Ints axes;
  if (!n.has(1) || n.input(1)->type().elementCount() != 0)
    for (const int64_t given : toInts(n.listOperand("axes", 1).value_or(Shape())))
      if (const int64_t axis = normalizeAxis(given, x->rank()); !llvm::is_contained(axes, axis))
        axes.push_back(axis);
  if (!n.flag("noop_with_empty_axes") && axes.empty())
    axes = axesBetween(0, x->rank());
  return applyKeepDims(n, reduction(n, x, axes), axes);
}

template <bool largest>
Results argReduce(NodeImport &n) {
  const int64_t axis = n.axisAttr(n.input()->rank(), 0);
  Value *indices = n.add(ArgReduceOp{axis, largest, n.flag("select_last_index")}, {n.input()});
  return applyKeepDims(n, indices, {axis});
}

/// Before opset 13 these work on all the axes from theirs on, as if those were one.
Value *alongSoftmaxAxis(NodeImport &n, llvm::function_ref<Value *(Value *x, int64_t axis)> body) {
  Value *x = n.input();
  const bool mergesAxes = n.opset() < 13;
  const int64_t axis = n.axisAttr(x->rank(), mergesAxes && x->rank() > 1 ? 1 : -1);
  if (!mergesAxes || product(ArrayRef<Dim>(x->shape()).drop_front(axis + 1)) == 1)
    return body(x, axis);
  return n.reshape(body(n.mergeAxes(x, axis, x->rank()), axis), x->shape());
}

template <bool logarithm>
Results softmax(NodeImport &n) {
  return alongSoftmaxAxis(n, [&](Value *x, int64_t axis) {
    return n.add(SoftmaxOp{axis, logarithm}, {x});
  });
}

Results hardmax(NodeImport &n) {
  return alongSoftmaxAxis(n, [&](Value *x, int64_t axis) {
    Value *winner = n.add(ArgReduceOp{axis}, {x});
    return n.cast(n.equal(winner, n.iota(x->dim(axis), axis, x->rank())), x->element());
  });
}

constexpr Rule kReductionsRules[] = {
    {"ArgMax", 1, "arg_reduce", argReduce<true>},
    {"ArgMin", 1, "arg_reduce", argReduce<false>},
    {"Hardmax", 1, "arg_reduce binary", hardmax},
    {"LogSoftmax", 1, "softmax", softmax<true>},
    {"ReduceL1", 1, "reduce unary", reduce<sumOfMagnitudes>},
    {"ReduceL2", 1, "reduce unary binary", reduce<inReals<euclideanNorm>>},
    {"ReduceLogSum", 1, "reduce unary", reduce<inReals<logSum>>},
    {"ReduceLogSumExp", 1, "reduce unary binary", reduce<inReals<logSumExp>>},
    {"ReduceMax", 1, "reduce", reduce<plain<ReduceKind::Max>>},
    {"ReduceMean", 1, "reduce", reduce<plain<ReduceKind::Mean>>},
    {"ReduceMin", 1, "reduce", reduce<plain<ReduceKind::Min>>},
    {"ReduceProd", 1, "reduce", reduce<plain<ReduceKind::Product>>},
    {"ReduceSum", 1, "reduce", reduce<plain<ReduceKind::Sum>>},
    {"ReduceSumSquare", 1, "reduce binary", reduce<sumOfSquares>},
    {"Softmax", 1, "softmax", softmax<false>},
};

} // namespace

ArrayRef<Rule> reductionRules() {
  return kReductionsRules;
}

} // namespace dlac::importer
