// Linear models and support vector machines.
#include "frontend/onnx/rules/ml/Scores.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/ml/Classical.h"

#include <numeric>

namespace dlac::importer {
namespace {

using enum ElementType;

/// Its pairs of classes get tables.
constexpr int64_t kMostSvmClasses = 2048;

/// The input times the attribute `coefficients`, which has a row for each column of the result.
Value *linearScores(NodeImport &n, int64_t columns, ArrayRef<double> intercepts) {
  Value *x = featureRows(n, F32);
  Value *weights =
      numberTable(n, "coefficients", n.floatsAttr("coefficients"), {F32, {columns, x->dim(1)}});
  Value *bias =
      intercepts.empty() ? nullptr : numberTable(n, "intercepts", intercepts, {F32, {columns}});
  return n.add(MatMulOp{.transposeB = true}, {x, weights, bias});
}

Results linearRegressor(NodeImport &n) {
  Value *scores = linearScores(n, n.intAttr("targets", 1), n.floatsAttr("intercepts"));
  return n.typed(transformScores(n, readPostTransform(n), scores), F32);
}

Results linearClassifier(NodeImport &n) {
  // It says how the model was trained.
  n.ignoreAttrs({"multi_class"});
  const Ints labels = n.intsAttr("classlabels_ints", Ints());
  const std::vector<double> intercepts = n.floatsAttr("intercepts");
  const int64_t columns = intercepts.empty()
                              ? int64_t(n.floatsAttr("coefficients").size()) /
                                    std::max<int64_t>(featureRows(n, F32)->size(1), 1)
                              : int64_t(intercepts.size());
  Value *scores = linearScores(n, columns, intercepts);
  const PostTransform transform = readPostTransform(n);
  if (columns != 1)
    return {labelOfLargest(n, labels, scores), transformScores(n, transform, scores)};
  if (labels.size() != 2)
    return {labelOfSide(n, {0, 1}, scores), transformScores(n, transform, scores)};
  return {labelOfSide(n, labels, scores), binaryScores(n, transform, scores, false)};
}

/// The kernel of each row with each support vector. It is f64, as distances come from sums that
/// cancel.
Value *svmKernel(NodeImport &n, int64_t vectorCount) {
  enum Kind { Linear, Polynomial, Radial, Sigmoid };
  const auto kind = Kind(n.choiceAttr("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  std::vector<double> parameters = n.floatsAttr("kernel_params");
  if (parameters.empty())
    parameters.resize(3);
  expectLength("kernel_params", parameters.size(), 3);
  const double gamma = parameters[0], offset = parameters[1], degree = parameters[2];

  Value *x = n.cast(featureRows(n, F32), F64);
  Value *vectors = numberTable(n, "support_vectors", n.floatsAttr("support_vectors"),
                               {F64, {vectorCount, x->dim(1)}});
  if (kind == Radial) {
    Value *centre = n.reduce(ReduceKind::Mean, vectors, {0});
    x = n.minus(x, centre);
    vectors = n.minus(vectors, centre);
  }
  Value *products = n.add(MatMulOp{.transposeB = true}, {x, vectors});
  if (kind == Linear)
    return products;
  if (kind == Radial) {
    const auto squares = [&](Value *rows) {
      return n.reduce(ReduceKind::Sum, n.times(rows, rows), {1});
    };
    Value *distances =
        n.minus(n.plus(squares(x), n.flatten(squares(vectors))), n.times(products, 2));
    return n.unary(UnaryFn::Exp, n.times(distances, -gamma));
  }
  Value *shifted = n.plus(n.times(products, gamma), offset);
  return kind == Sigmoid ? n.unary(UnaryFn::Tanh, shifted)
                         : n.apply(BinaryFn::Pow, shifted, degree);
}

double firstRho(NodeImport &n) {
  const std::vector<double> rho = n.floatsAttr("rho");
  if (rho.empty())
    refuse("the attribute 'rho' is missing");
  return rho[0];
}

/// Without support vectors it is a linear model, and has no kernel.
Value *scoresWithoutVectors(NodeImport &n, int64_t columns) {
  n.ignoreAttrs({"kernel_type", "kernel_params", "support_vectors", "prob_a", "prob_b"});
  return linearScores(n, columns, std::vector<double>(columns, firstRho(n)));
}

Results svmRegressor(NodeImport &n) {
  const int64_t count = n.intAttr("n_supports", 0);
  Value *score = nullptr;
  if (count == 0) {
    score = scoresWithoutVectors(n, 1);
  } else {
    Value *weights =
        numberTable(n, "coefficients", n.floatsAttr("coefficients"), {F64, {count, 1}});
    score = n.cast(n.plus(n.matmul(svmKernel(n, count), weights), firstRho(n)), F32);
  }
  if (readPostTransform(n) != PostTransform::None)
    refuse(
        "ONNX Runtime ignores its post_transform, and ONNX does not; make that a node of its own");
  return n.typed(n.flag("one_class") ? n.choose(n.less(0, score), n.scalar(F32, 1), -1) : score,
                 F32);
}

/// Each class meets each other one. A side is a class with an opponent, in row-major order.
struct Duels {
  explicit Duels(int64_t classes)
      : pairOfSide(classes * (classes - 1)), isSecond(pairOfSide.size()) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        const int64_t first = i * (classes - 1) + j - 1, second = j * (classes - 1) + i;
        pairOfSide[first] = pairOfSide[second] = int64_t(firstSides.size());
        isSecond[second] = 1;
        firstSides.push_back(first);
        secondSides.push_back(second);
      }
    }
  }

  Shape firstSides, secondSides, pairOfSide, isSecond;
};

/// [rows, pairs], above 0 where the first class wins. A support vector has a coefficient for each
/// opponent of its class.
Value *svmDecisions(NodeImport &n, const Duels &duels, ArrayRef<Dim> vectorsPerClass) {
  const int64_t count =
      std::accumulate(vectorsPerClass.begin(), vectorsPerClass.end(), Dim(0)).value();
  const auto opponents = int64_t(vectorsPerClass.size()) - 1,
             pairs = int64_t(duels.firstSides.size());
  const SmallVector<Value *> kernels = n.split(svmKernel(n, count), 1, vectorsPerClass);
  const SmallVector<Value *> weights = n.split(
      numberTable(n, "coefficients", n.floatsAttr("coefficients"), {F64, {opponents, count}}), 1,
      vectorsPerClass);
  SmallVector<Value *> byClass;
  for (const auto &[kernel, own] : llvm::zip(kernels, weights))
    byClass.push_back(n.add(MatMulOp{.transposeB = true}, {kernel, own}));
  Value *sides = n.concat(byClass, 1);
  Value *sums = n.plus(n.gather(sides, n.sizeVector(duels.firstSides), 1),
                       n.gather(sides, n.sizeVector(duels.secondSides), 1));
  return n.cast(n.plus(sums, numberTable(n, "rho", n.floatsAttr("rho"), {F64, {pairs}})), F32);
}

Value *svmVotes(Emitter &e, const Duels &duels, Value *decisions, int64_t classes) {
  Value *firstWins = e.gather(e.less(0, decisions), e.sizeVector(duels.pairOfSide), 1);
  Value *wins = e.apply(BinaryFn::Xor, firstWins, e.cast(e.sizeVector(duels.isSecond), Bool));
  return e.squeeze(
      e.reduce(ReduceKind::Sum, e.splitAxis(e.cast(wins, F32), 1, {classes, classes - 1}), {2}), 2);
}

/// Platt's sigmoid of each decision, and then one distribution that fits all pairs.
Value *svmProbabilities(NodeImport &n, Value *decisions, int64_t classes) {
  constexpr double kLeastChance = 1e-7;
  const auto table = [&](StringRef name) {
    return numberTable(n, name, n.floatsAttr(name), {F32, {decisions->dim(1)}});
  };
  Value *slopes = table("prob_a"), *offsets = table("prob_b");
  Value *chances =
      n.unary(UnaryFn::Sigmoid, n.unary(UnaryFn::Neg, n.plus(n.times(decisions, slopes), offsets)));
  return n.add(CouplingOp{classes},
               {n.unary(UnaryFn::Clip, chances, kLeastChance, 1 - kLeastChance)});
}

Results svmWithoutVectors(NodeImport &n, ArrayRef<int64_t> labels) {
  Value *scores = scoresWithoutVectors(n, int64_t(labels.size()));
  return {labelOfLargest(n, labels, scores), transformScores(n, readPostTransform(n), scores)};
}

Results svmClassifier(NodeImport &n) {
  const Ints labels = n.intsAttr("classlabels_ints");
  const Ints vectorsPerClass = n.intsAttr("vectors_per_class", Ints());
  const auto classes = int64_t(labels.size());
  if (classes < 2 || classes > kMostSvmClasses)
    refuse("it has ", classes, " classes, outside the limit of 2..", kMostSvmClasses);
  if (llvm::all_of(vectorsPerClass, [](int64_t count) { return count == 0; }))
    return svmWithoutVectors(n, labels);
  expectLength("vectors_per_class", vectorsPerClass.size(), classes);
  const Duels duels(classes);
  Value *decisions = svmDecisions(n, duels, toShape(vectorsPerClass));
  Value *label = labelOfLargest(n, labels, svmVotes(n, duels, decisions, classes));
  const PostTransform transform = readPostTransform(n);
  if (!n.floatsAttr("prob_a").empty() || !n.floatsAttr("prob_b").empty())
    return {label, transformScores(n, transform, svmProbabilities(n, decisions, classes))};
  return {label, classes > 2
                     ? transformScores(n, transform, decisions)
                     : binaryScores(n, transform, decisions, transform == PostTransform::None)};
}

constexpr Rule kLinearModelRules[] = {
    {"ai.onnx.ml.LinearClassifier", 1, "matmul arg_reduce", linearClassifier, kNewestMlOpset},
    {"ai.onnx.ml.LinearRegressor", 1, "matmul", linearRegressor, kNewestMlOpset},
    {"ai.onnx.ml.SVMClassifier", 1, "matmul unary binary gather reduce arg_reduce coupling",
     svmClassifier, kNewestMlOpset},
    {"ai.onnx.ml.SVMRegressor", 1, "matmul unary binary reduce", svmRegressor, kNewestMlOpset},
};

} // namespace

ArrayRef<Rule> linearModelRules() {
  return kLinearModelRules;
}

} // namespace dlac::importer
