// Classification losses.
#include "frontend/common/operators/Indexing.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

Value *total(Emitter &e, Value *x) {
  return e.reshape(e.reduce(ReduceKind::Sum, x, axesBetween(0, x->rank())), {});
}

/// Inputs 1 and 2 are the target classes and the classes' weights.
Value *negativeLogLikelihood(NodeImport &n, Value *logProbabilities) {
  Value *targets = n.cast(n.input(1), ElementType::I64);
  Value *ignored = n.hasAttr("ignore_index")
                       ? n.equal(targets, n.sizeScalar(n.intAttr("ignore_index")))
                       : nullptr;
  const auto unlessIgnored = [&](Value *x) { return ignored ? n.choose(ignored, 0, x) : x; };
  targets = unlessIgnored(targets);
  Value *picked = n.squeeze(gatherElements(n, logProbabilities, n.unsqueeze(targets, 1), 1), 1);
  Value *weights =
      unlessIgnored(n.has(2) ? n.gather(n.input(2), targets) : n.filled(picked->type(), 1));
  Value *losses = n.times(unlessIgnored(n.unary(UnaryFn::Neg, picked)), weights);

  enum Reduction { Mean, Sum, None };
  const auto reduction = Reduction(n.choiceAttr("reduction", {"mean", "sum", "none"}));
  if (reduction == None)
    return losses;
  return reduction == Sum ? total(n, losses) : n.over(total(n, losses), total(n, weights));
}

Results negativeLogLikelihoodLoss(NodeImport &n) {
  return negativeLogLikelihood(n, n.input());
}

Results softmaxCrossEntropyLoss(NodeImport &n) {
  Value *logProbabilities = n.add(SoftmaxOp{.axis = 1, .logarithm = true}, {n.input()});
  return {negativeLogLikelihood(n, logProbabilities), logProbabilities};
}

constexpr Rule kLossesRules[] = {
    {"NegativeLogLikelihoodLoss", 12, "gather reduce unary binary select",
     negativeLogLikelihoodLoss},
    {"SoftmaxCrossEntropyLoss", 12, "softmax gather reduce unary binary select",
     softmaxCrossEntropyLoss},
};

} // namespace

ArrayRef<Rule> lossRules() {
  return kLossesRules;
}

} // namespace dlac::importer
