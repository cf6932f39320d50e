// A bound is a worst case. It makes a usable scale only where the worst case is near the usual one:
// for a sum of two, but not for the mean of many, a product of tensors or an exponential.
#include "analysis/NodeKinds.h"
#include "analysis/ValueRanges.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "quant/Parts.h"
#include "targets/nvdla/legalize/Chain.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/int8/Gains.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// A tensor that fills its int8 range is off by about 1%, so this many times that is still a few.
constexpr double kMostCoarsening = 3.5;
/// Even scores are 1/n each, and a step of 1/255 puts them off by n/880.
constexpr int64_t kMostScores = 32;
/// On its operand's step an average would often be a tie, and the hardware rounds ties outwards.
constexpr double kOffTies = 1.013;

/// The parameters of the model's own integers, if the node makes floats of them.
std::optional<Quantization> quantParamsOfIntegers(const Node &node) {
  const ElementType storage = node.input()->element();
  if (node.as<CastOp>() && !isFloat(storage) && elementBits(storage) <= 8)
    return Quantization{storage == ElementType::I8 ? storage : ElementType::U8};
  if (!node.as<DequantizeOp>() || !isInteger(storage) || elementBits(storage) != 8)
    return std::nullopt;
  const std::optional<double> scale = uniformValue(node.input(1));
  const std::optional<double> zeroPoint = uniformValue(node.input(2));
  if (!scale || !zeroPoint || !(*scale > 0))
    return std::nullopt;
  return Quantization{storage, float(*scale), int32_t(*zeroPoint)};
}

/// The parameters of all its operands, if it keeps their numbers as they are or stays between them.
std::optional<Quantization> sharedQuantParams(const Node &node, Interval bounds) {
  const auto *resize = node.as<ResizeOp>();
  if (!onlyMoves(node) && !quant::onlySelects(node) && !quant::clampOf(node) &&
      !node.as<CastOp>() && !(resize && resize->mode != ResizeMode::Cubic))
    return std::nullopt;
  std::optional<Quantization> quantParams;
  for (const Value *operand : node.inputs()) {
    if (!operand || operand->constant() || !isFloat(operand->element()))
      continue;
    if (!operand->quantization ||
        (quantParams && quant::rangeOf(*quantParams) != quant::rangeOf(*operand->quantization)))
      return std::nullopt;
    quantParams = operand->quantization;
  }
  // Calibration may have clipped the operand, and so its bounds count only beside a constant.
  const bool addsNumbers = node.as<ConcatOp>() || node.as<PadOp>() || quant::clampOf(node);
  return !quantParams || !addsNumbers ||
                 (quant::rangeOf(*quantParams).least - quantParams->scale <= bounds.least &&
                  bounds.most <= quant::rangeOf(*quantParams).most + quantParams->scale)
             ? quantParams
             : std::nullopt;
}

/// The mean slope over the quarter of the operand's int8 range that is next to 0, where its numbers
/// are.
double usualSlope(const Chain &chain) {
  constexpr int kPoints = 16;
  const RealFunction function = bareLutOf(chain)->function;
  const Interval usual = quant::rangeOf(*chain.root->quantization) * 0.25;
  Interval results{INFINITY, -INFINITY};
  for (int i = 0; i <= kPoints; ++i) {
    const double y = function(std::lerp(usual.least, usual.most, double(i) / kPoints));
    results = hull(results, {y, y});
  }
  return (results.most - results.least) / (usual.most - usual.least);
}

/// Whether an output is computed from the value with no later rounding to hide this one.
bool staysInFloats(const Value &value) {
  return quant::leadsToOutput(value, [](const Node &user) {
    return !user.as<QuantizeOp>() && !user.output()->quantization;
  });
}

/// Then its parameters are its operand's, scaled.
bool onlyRescales(const Node &node) {
  const auto *binary = node.as<BinaryOp>();
  return binary && (binary->fn == BinaryFn::Mul || binary->fn == BinaryFn::Div) &&
         uniformValue(node.input(1));
}

bool isBranch(const Value *value) {
  const Node *node = value->producer();
  if (!node)
    return false;
  if (const auto *unary = node->as<UnaryOp>())
    return unary->fn != UnaryFn::Neg && isBranch(node->input());
  if (isElementwise(*node))
    return !(onlyRescales(*node) && uniformValue(node->input(1)) < 0) && isBranch(node->input());
  return node->as<dlac::ConvOp>() || node->as<ConvTransposeOp>() || node->as<MatMulOp>();
}

/// A sum of tensors takes their steps added up, and may be far smaller than either. Only a residual
/// sum is known to be about as large as its terms.
bool mayCancel(const Node &node) {
  const auto *binary = node.as<BinaryOp>();
  return binary && !node.input(0)->constant() && !node.input(1)->constant() &&
         chainsEndingIn(node).empty() &&
         (binary->fn == BinaryFn::Sub ||
          (binary->fn == BinaryFn::Add && llvm::none_of(node.inputs(), isBranch)));
}

/// The largest step for the value whose error the model's next roundings hide.
double hiddenStep(const Value &value, int depth = 0) {
  constexpr int kMostDepth = 4;
  constexpr double kShareOfStep = 2.0 / 3;
  if (value.producedBy<FakeQuantizeOp>())
    return kShareOfStep * value.quantization->scale;
  if (value.isGraphOutput() || depth > kMostDepth)
    return 0;
  double step = INFINITY;
  for (const Node *user : value.users()) {
    const auto *unary = user->as<UnaryOp>();
    const std::optional<double> gain =
        unary && unary->fn == UnaryFn::Sigmoid ? 0.25
        : unary && unary->fn == UnaryFn::HardSigmoid
            ? std::abs(unary->alpha)
            : errorGain(*user, llvm::find(user->inputs(), &value) - user->inputs().begin());
    step = std::min(step, gain > 0 ? hiddenStep(*user->output(), depth + 1) / *gain : 0);
  }
  return step;
}

class Deriver {
public:
  Deriver(const Graph &graph, bool hasFloats) : ranges_(graph), hasFloats_(hasFloats) {}

  std::optional<Quantization> quantParamsOf(const Node &node) {
    if (const std::optional<Quantization> quantParams = quantParamsOfIntegers(node))
      return quantParams;
    const Interval bounds = ranges_[node.output()].expected;
    if (const auto *softmax = node.as<SoftmaxOp>())
      return !softmax->logarithm && node.input()->dim(softmax->axis).most() <= kMostScores
                 ? std::optional(quant::quantParamsFor({0, 1}))
                 : std::nullopt;
    const double wanted = wantedSteps_[node.output()] = wantedStep(node);
    if (const std::optional<Quantization> quantParams = sharedQuantParams(node, bounds))
      return quantParams;
    // Where the model has all digits, bounds are the last resort.
    const bool isAvoided = hasFloats_ ? !onlyRescales(node) : mayCancel(node);
    if (!(bounds.magnitude() < quant::kLargestMagnitude) ||
        (isAvoided && staysInFloats(*node.output())))
      return std::nullopt;
    const bool averages = node.as<PoolOp>() || node.as<ReduceOp>();
    const Quantization quantParams = quant::quantParamsFor(bounds * (averages ? kOffTies : 1));
    const bool isFair = quantParams.scale <= kMostCoarsening * wanted ||
                        (!hasFloats_ && quantParams.scale <= hiddenStep(*node.output()));
    return isFair ? std::optional(quantParams) : std::nullopt;
  }

private:
  /// The step whose rounding error is as large as that which the operands bring along.
  double wantedStep(const Node &node) const {
    const std::vector<Chain> chains = chainsEndingIn(node);
    for (const Chain &chain : llvm::reverse(chains))
      if (chain.root->quantization &&
          !(chain.nodes.size() == 1 && errorGain(node, 0) && node.input(0) != node.input(1)))
        return usualSlope(chain) * wantedStep(*chain.root);
    double step = 0;
    for (size_t index = 0; index < node.inputs().size(); ++index) {
      const Value *operand = node.input(index);
      if (!operand || operand->constant())
        continue;
      if (isFloat(operand->element()) && !operand->quantization)
        return 0;
      const auto *lrn = node.as<LrnOp>();
      const double gain =
          lrn ? std::pow(lrn->bias, -lrn->beta) : errorGain(node, index).value_or(0);
      step = std::max(step, gain * wantedStep(*operand));
    }
    return step;
  }

  double wantedStep(const Value &value) const {
    const auto derived = wantedSteps_.find(&value);
    return derived != wantedSteps_.end() ? derived->second
           : value.quantization          ? value.quantization->scale
                                         : 1;
  }

  const ValueRanges ranges_;
  const bool hasFloats_;
  llvm::DenseMap<const Value *, double> wantedSteps_;
};

} // namespace

ValueSet deriveQuantParams(Graph &graph, bool hasFloats) {
  std::vector<const Node *> wanting;
  for (const Node &node : graph.nodes())
    if (const Value &result = *node.output();
        node.input() && isFloat(result.element()) && !result.quantization &&
        // One rounding, with the later parameters, is better than two.
        !(takesLaterQuantParams(result) && !node.as<SoftmaxOp>() && !quantParamsOfIntegers(node)) &&
        !(node.as<SoftmaxOp>() && hasRange(result)) && !isPortScale(node))
      wanting.push_back(&node);
  ValueSet derived;
  if (wanting.empty())
    return derived;
  Deriver deriver(graph, hasFloats);
  for (const Node *node : wanting)
    if ((node->output()->quantization = deriver.quantParamsOf(*node)))
      derived.insert(node->output());
  return derived;
}

} // namespace dlac::nvdla::backend
