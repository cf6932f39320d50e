#include "frontend/onnx/rules/ml/Scores.h"

#include <numbers>

namespace dlac::importer {
namespace {

/// The inverse of the normal distribution, by Winitzki's approximation as in ONNX Runtime.
Value *probit(Emitter &e, Value *chance) {
  constexpr double kShape = 0.147;
  Value *x = e.minus(e.times(e.cast(chance, ElementType::F64), 2), 1);
  Value *log = e.unary(UnaryFn::Log, e.times(e.minus(1, x), e.plus(x, 1)));
  Value *middle = e.plus(e.times(log, 0.5), 2 / (std::numbers::pi * kShape));
  Value *root = e.unary(UnaryFn::Sqrt, e.minus(e.times(middle, middle), e.over(log, kShape)));
  Value *size = e.unary(UnaryFn::Sqrt, e.times(e.minus(root, middle), 2));
  return e.cast(e.times(e.unary(UnaryFn::Sign, x), size), chance->element());
}

/// Scores of 0 stay 0, and take no share.
Value *softmaxOfNonZeros(Emitter &e, Value *scores) {
  Value *isZero = e.atMost(e.unary(UnaryFn::Abs, scores), 1e-7);
  return e.add(SoftmaxOp{1}, {e.choose(isZero, -INFINITY, scores)});
}

} // namespace

Value *featureRows(NodeImport &n, ElementType element) {
  expectRank(n.input(), "its input", 1, 2);
  return n.cast(n.raiseRank(n.input(), 2), element);
}

Value *numberTable(Emitter &e, StringRef role, ArrayRef<double> numbers, const TensorType &type) {
  expectLength(role, numbers.size(), type.elementCount().value());
  Tensor table(type);
  for (size_t i = 0; i < numbers.size(); ++i)
    table.setNumber(int64_t(i), numbers[i]);
  return e.constant(std::move(table));
}

PostTransform readPostTransform(NodeImport &n) {
  return PostTransform(
      n.choiceAttr("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value *transformScores(NodeImport &n, PostTransform transform, Value *scores) {
  using enum PostTransform;
  if (transform == Probit)
    return probit(n, scores);
  // ONNX Runtime leaves a single column as it is, and exporters add a Sigmoid of their own.
  if (transform == None || (scores->dim(1) == 1 && !n.scope().session().model.followsOnnxText()))
    return scores;
  return transform == Logistic  ? n.unary(UnaryFn::Sigmoid, scores)
         : transform == Softmax ? n.add(SoftmaxOp{1}, {scores})
                                : softmaxOfNonZeros(n, scores);
}

Value *binaryScores(NodeImport &n, PostTransform transform, Value *score, bool isMargin) {
  const bool applies = transform == PostTransform::Logistic || transform == PostTransform::Probit;
  if (applies)
    isMargin = transform == PostTransform::Logistic;
  Value *both = n.concat({isMargin ? n.unary(UnaryFn::Neg, score) : n.minus(1, score), score}, 1);
  return applies ? transformScores(n, transform, both) : both;
}

Value *labelOfLargest(Emitter &e, ArrayRef<int64_t> labels, Value *scores) {
  expectLength("the list of class labels", labels.size(), scores->size(1));
  Value *winner = e.flatten(e.add(ArgReduceOp{1}, {scores}));
  if (labels == ArrayRef<int64_t>(axesBetween(0, scores->size(1))))
    return winner;
  return e.gather(e.sizeVector(toShape(labels)), winner);
}

Value *labelOfSide(Emitter &e, ArrayRef<int64_t> labels, Value *score, double threshold) {
  return e.choose(e.flatten(e.less(threshold, score)), e.sizeScalar(labels[1]),
                  e.sizeScalar(labels[0]));
}

} // namespace dlac::importer
