// A scale suits a tensor's own range, but what the next node keeps of the tensor may be far
// smaller: a small column, a difference, the steep part of a function. From the outputs back, each
// value learns the largest step that its users can bear.
#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
#include "targets/nvdla/ir/sdp/Sampling.h"
#include "targets/nvdla/legalize/Chain.h"
#include "targets/nvdla/legalize/int8/Gains.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace dlac::nvdla::backend {
namespace {

/// Whether the model itself has only numbers there that int8 holds exactly.
bool isExact(const Value &value, const ValueSet &exact) {
  const Node *node = value.producer(), *user = value.soleUser();
  if (!node)
    return user && user->as<FakeQuantizeOp>() &&
           quant::rangeOf(*user->output()->quantization) == quant::rangeOf(*value.quantization);
  if (value.producedBy<FakeQuantizeOp>() ||
      (node->input() && !isFloat(node->input()->element()) && !node->as<SelectOp>()))
    return true;
  return (quant::onlySelects(*node) || quant::clampOf(*node) || onlyMoves(*node)) &&
         llvm::all_of(node->inputs(), [&](Value *operand) {
           return !operand || operand->constant() ||
                  (exact.contains(operand) &&
                   (quant::onlySelects(*node) ||
                    operand->quantization->scale >= value.quantization->scale));
         });
}

/// Whether the scale leaves too little of what calibration saw, whatever follows.
bool losesMeasured(const Value &value) {
  constexpr double kMostError = 0.08;
  const Measurement *measured = value.measured.get();
  if (!measured || measured->heldNan || measured->heldInfinity)
    return measured != nullptr;
  const auto *softmax = value.producedBy<SoftmaxOp>();
  if (!softmax || softmax->logarithm || !measured->rms)
    return false;
  // Scores add up to 1, so not all of many can be off by a good part of a step.
  const double step = value.quantization->scale, count = double(value.dim(softmax->axis).most());
  return std::sqrt(std::min(step * step / 12, step / 6 / count)) > kMostError * *measured->rms;
}

/// A classifier's last Softmax, where the table has only the scale that another tool chose for the
/// logits. Rounding them keeps their order but for ties, and moves a score by at most a quarter of
/// a step.
constexpr double kRankingSlack = 3;
bool ranksByGivenScale(const Node &softmax) {
  const Measurement *logits = softmax.input()->measured.get();
  if (!logits || logits->rms)
    return false;
  llvm::SetVector<const Value *> scores;
  scores.insert(softmax.output());
  for (size_t index = 0; index < scores.size(); ++index)
    for (const Node *user : scores[index]->users()) {
      if (!onlyMoves(*user) && !user->as<FakeQuantizeOp>())
        return false;
      scores.insert(user->output());
    }
  return true;
}

/// The share of the step from `start` in which the function, where it is steepest, moves by `gap`.
double stepsToCross(llvm::function_ref<double(double)> function, double start, double gap) {
  constexpr double kFinest = 0x1p-12;
  double width = 1;
  for (double low = function(start), high = function(start + 1);
       std::abs(high - low) > gap && width > kFinest;) {
    width /= 2;
    const double middle = function(start + width);
    const bool isLowerHalf = std::abs(middle - low) > std::abs(high - middle);
    (isLowerHalf ? high : low) = middle;
    start += isLowerHalf ? 0 : width;
  }
  return width;
}

class Search {
public:
  Search(const quant::StatisticsByValue &statistics, double mostSteps, const Hardware &hardware,
         bool bearsCoarseLogits)
      : statistics_(statistics), mostSteps_(mostSteps), hardware_(hardware),
        bearsCoarseLogits_(bearsCoarseLogits) {}

  ValueSet run(const Graph &graph) {
    const auto noteIfExact = [&](Value *value) {
      if (value->quantization && isExact(*value, exact_))
        exact_.insert(value);
    };
    llvm::for_each(graph.inputs(), noteIfExact);
    for (const Node &node : graph.nodes())
      noteIfExact(node.output());
    for (const Node &node : llvm::reverse(graph.nodes()))
      visit(node);
    for (Value *input : graph.inputs())
      judge(input);
    return std::move(coarse_);
  }

private:
  /// The same as a share of an ordinary number.
  double mostError() const { return mostSteps_ / ordinarySize({}); }

  double limitOf(const Value *value) const {
    const auto found = limits_.find(value);
    return found == limits_.end() ? INFINITY : found->second;
  }
  void limit(const Value *value, double step) { limits_[value] = std::min(limitOf(value), step); }

  /// Its expected error in the outputs, over the most that it may be. Deep in a trained network a
  /// layer may be off by far more than the outputs will be, or by far less.
  std::optional<double> excessOf(const Value *value) const {
    const auto found = statistics_.find(value);
    return found != statistics_.end() && found->second.outputError
               ? std::optional(*found->second.outputError / mostOutputError(hardware_))
               : std::nullopt;
  }

  bool judge(Value *value) {
    if (!value->quantization || exact_.contains(value))
      return false;
    const double step = value->quantization->scale;
    // With one user it need not be stored before the model rounds it.
    const bool spoilsRounding =
        (value->isGraphInput() || !value->soleUser()) &&
        llvm::any_of(value->users(), [&](const Node *user) {
          return user->as<FakeQuantizeOp>() && 2 * user->output()->quantization->scale < step;
        });
    if (step <= limitOf(value) && !spoilsRounding && !losesMeasured(*value))
      return false;
    coarse_.insert(value);
    return true;
  }

  void visit(const Node &node) {
    Value *result = node.output();
    // Before a ReLU it is not stored.
    if (const std::optional<double> excess = excessOf(result);
        excess > 1 && hardware_.config.hasFp16 && result->quantization &&
        !takesLaterQuantParams(*result))
      limit(result, result->quantization->scale / *excess);
    const bool isCoarse = judge(result);
    const Measurement *measured = result->measured.get();
    if (insideChains_.contains(&node) ||
        (exact_.contains(result) && !result->producedBy<FakeQuantizeOp>()) ||
        (measured && measured->extremes.magnitude() == 0))
      return;
    // The step that an operand's error may come to in the result.
    double allowed = INFINITY;
    if (const std::optional<Quantization> &quantParams = result->quantization)
      allowed = mostError() *
                std::max(ordinarySize(*quantParams), measured ? measured->rms.value_or(0) : 0);
    // A channel has lost nothing by getting finer steps.
    if (const auto found = statistics_.find(result); found != statistics_.end())
      allowed *= found->second.magnification;
    const double inherited =
        isCoarse || !result->quantization || quant::onlySelects(node) ? limitOf(result) : INFINITY;
    const auto allowedFor = [&](const Value *operand) {
      if (!(excessOf(operand).value_or(INFINITY) <= 1))
        return std::min(allowed, inherited);
      // A layer's operand has its own estimate, which counts all that follows.
      return sumsProducts(node) && excessOf(result) ? INFINITY : inherited;
    };

    if (limitByRatios(node))
      return;
    // A partition may cut a chain at any of these roots.
    for (const Chain &chain : chainsEndingIn(node))
      if (result->quantization && chain.root->quantization &&
          !(chain.nodes.size() == 1 && quant::clampOf(node))) {
        insideChains_.insert(chain.nodes.begin(), chain.nodes.end());
        limitRoot(chain, allowedFor(chain.root));
      }
    if (insideChains_.contains(&node))
      return;
    for (size_t index = 0; index < node.inputs().size(); ++index) {
      Value *operand = node.input(index);
      if (!operand || operand->constant() || exact_.contains(operand))
        continue;
      const auto found = statistics_.find(operand);
      const ArrayRef<float> magnitudes = found == statistics_.end()
                                             ? ArrayRef<float>()
                                             : ArrayRef(found->second.channelMagnitudes);
      if (const std::optional<double> gain = errorGain(node, index, magnitudes); gain > 0)
        limit(operand, allowedFor(operand) / *gain);
    }
  }

  /// For the nodes in which an operand's error counts in proportion to something else than the
  /// result's step. Says whether that was all to know of the node.
  bool limitByRatios(const Node &node) {
    // An error in a logit is a relative error in its score.
    if (const auto *softmax = node.as<SoftmaxOp>(); softmax && !softmax->logarithm) {
      limit(node.input(),
            mostError() * (bearsCoarseLogits_ && ranksByGivenScale(node) ? kRankingSlack : 1));
      return true;
    }
    // What is left once the mean is gone fills the result.
    const auto *norm = node.as<LayerNormOp>();
    if (const Measurement *x = norm ? node.input()->measured.get() : nullptr;
        x && norm->subtractMean)
      limit(node.input(), mostSteps_ * (x->extremes.most - x->extremes.least) / UINT8_MAX);
    const auto *binary = node.as<BinaryOp>();
    if (binary && binary->fn == BinaryFn::Div && node.input(1)->measured &&
        chainsEndingIn(node).empty()) {
      const Interval divisors = node.input(1)->measured->extremes;
      const double least =
          divisors.contains(0) ? 0 : std::min(std::abs(divisors.least), std::abs(divisors.most));
      // The least is the worst case, not the ordinary one.
      limit(node.input(1), 4 * mostError() * least);
    }
    return false;
  }

  /// The usual gap between neighbours in the function's table is within what is allowed, and no gap
  /// is a good part of the result's range.
  void limitRoot(const Chain &chain, double allowed) {
    if (exact_.count(chain.root))
      return;
    const Quantization &quantParams = *chain.root->quantization;
    const Interval results = quant::rangeOf(*chain.nodes.back()->output()->quantization);
    const std::shared_ptr<const LutFunction> lutFunction = bareLutOf(chain);
    Interval inputs = quant::rangeOf(quantParams);
    // Every int8 range holds 0, where a function may jump, even if the tensor stays far from it.
    if (const Measurement *measured = chain.root->measured.get())
      inputs = clamped(inputs, measured->extremes +
                                   Interval{-quantParams.scale / 2, quantParams.scale / 2});
    const auto entry = [&](double steps) {
      return std::clamp(lutFunction->function(steps * quantParams.scale), results.least,
                        results.most);
    };
    const double widest = (results.most - results.least) * mostError();
    std::vector<double> gaps;
    double finest = INFINITY;
    const int64_t first = std::llround(inputs.least / quantParams.scale);
    std::vector<double> points;
    for (int64_t steps = first; steps <= std::llround(inputs.most / quantParams.scale); ++steps)
      points.push_back(double(steps) * quantParams.scale);
    const std::vector<double> entries = sampleAt(*lutFunction, points);
    for (size_t index = 1; index < entries.size(); ++index) {
      const Interval ends = clamped({entries[index - 1], entries[index]}, results);
      const double gap = std::abs(ends.most - ends.least);
      if (gap > 0)
        gaps.push_back(gap);
      if (gap > widest)
        finest = std::min(finest, stepsToCross(entry, double(first + int64_t(index) - 1), widest));
    }
    if (gaps.empty())
      return;
    llvm::sort(gaps);
    limit(chain.root, quantParams.scale * std::min({allowed / gaps[gaps.size() / 2],
                                                    widest / gaps.back(), finest}));
  }

  const quant::StatisticsByValue &statistics_;
  const double mostSteps_;
  const Hardware &hardware_;
  const bool bearsCoarseLogits_;
  llvm::DenseMap<const Value *, double> limits_;
  llvm::DenseSet<const Node *> insideChains_;
  ValueSet exact_, coarse_;
};

} // namespace

ValueSet findCoarseScales(const Graph &graph, const quant::StatisticsByValue &statistics,
                          double mostSteps, const Hardware &hardware, bool bearsCoarseLogits) {
  return Search(statistics, mostSteps, hardware, bearsCoarseLogits).run(graph);
}

} // namespace dlac::nvdla::backend
