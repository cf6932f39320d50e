// Nothing may bound a value that a quantised model leaves in floats. But the model's next roundings
// saturate, so they tell no numbers apart beyond some range. Storing the value with that range
// loses nothing by clipping, whatever the data.
#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "quant/Quantize.h"
#include "targets/nvdla/ir/sdp/Sampling.h"
#include "targets/nvdla/legalize/Chain.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/Scaled.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

struct Need {
  Interval range;
  /// The model's own step, as a step of this value where the way between them is steepest.
  double step = 0;
  /// In such steps: moved numbers should keep theirs, and a function may be off by two.
  double mostSteps = 1.5;
};

/// Both signs of 2^-20 to 2^20, a hundredth apart, and 0.
std::vector<double> probePoints() {
  constexpr int kPerOctave = 64, kOctaves = 20;
  std::vector<double> points{0};
  for (int index = -kOctaves * kPerOctave; index <= kOctaves * kPerOctave; ++index)
    for (const double sign : {-1, 1})
      points.push_back(sign * std::exp2(double(index) / kPerOctave));
  llvm::sort(points);
  return points;
}

/// Nothing unless the function, clamped to what is needed of it, levels off on both sides.
std::optional<Need> needBefore(const Chain &chain, const Need &after) {
  static const std::vector<double> points = probePoints();
  std::vector<double> results = sampleAt(*bareLutOf(chain), points);
  if (llvm::any_of(results, [](double result) { return std::isnan(result); }))
    return std::nullopt;
  for (double &result : results)
    result = std::clamp(result, after.range.least, after.range.most);
  size_t low = 0, high = points.size() - 1;
  while (low < high && std::abs(results[low + 1] - results.front()) <= after.step / 4)
    ++low;
  while (low < high && std::abs(results[high - 1] - results.back()) <= after.step / 4)
    --high;
  const Interval range{points[low], points[high]};
  if (low == high || range.magnitude() > points.back() / 4)
    return std::nullopt;
  // Over a step of the operand, since nearer points differ by f32's roundings.
  const double width = (range.most - range.least) / UINT8_MAX;
  double slope = 0;
  for (size_t from = low, to = low; to <= high; ++to)
    if (points[to] - points[from] >= width) {
      slope = std::max(slope, std::abs(results[to] - results[from]) / (points[to] - points[from]));
      from = to;
    }
  return slope > 0 ? std::optional(Need{range, after.step / slope, 4}) : std::nullopt;
}

class NeedFinder {
public:
  std::optional<Need> needOf(const Value &value, int depth = 0) {
    constexpr int kMostDepth = 16;
    if (value.isGraphOutput() || depth > kMostDepth)
      return std::nullopt;
    if (const auto known = needs_.find(&value); known != needs_.end())
      return known->second;
    std::optional<Need> all;
    for (const Node *user : value.users()) {
      const std::optional<Need> one = needFor(*user, value, depth + 1);
      if (!one)
        return needs_[&value] = std::nullopt;
      const Interval range = all ? hull(all->range, one->range) : one->range;
      if (!all || one->step * one->mostSteps < all->step * all->mostSteps)
        all = one;
      all->range = range;
    }
    return needs_[&value] = all;
  }

private:
  std::optional<Need> needFor(const Node &user, const Value &value, int depth) {
    if (const auto *rounding = user.as<FakeQuantizeOp>())
      return Need{quant::rangeOf(rounding->params), rounding->params.scale};
    if (quant::onlySelects(user) || user.as<ConcatOp>() || user.as<PadOp>())
      return needOf(*user.output(), depth);
    if (const std::optional<Interval> bounds = quant::clampOf(user)) {
      std::optional<Need> need = needOf(*user.output(), depth);
      if (need)
        need->range = clamped(need->range, *bounds);
      return need;
    }
    // The longest chain from the value, which one table computes.
    std::optional<Chain> longest;
    const Node *node = &user;
    for (int length = 0; length < 32 && node && isElementwise(*node) && !node->as<FakeQuantizeOp>();
         ++length) {
      for (const Chain &chain : chainsEndingIn(*node))
        if (chain.root == &value && llvm::is_contained(chain.nodes, &user))
          longest = chain;
      node = node->output()->users().empty() ? nullptr : node->output()->users().front();
    }
    const std::optional<Need> after =
        longest ? needOf(*longest->nodes.back()->output(), depth) : std::nullopt;
    return after ? needBefore(*longest, *after) : std::nullopt;
  }

  llvm::DenseMap<const Value *, std::optional<Need>> needs_;
};

std::optional<Quantization> quantParamsForNeed(const std::optional<Need> &need) {
  if (!need)
    return std::nullopt;
  const Quantization quantParams = quant::quantParamsFor(need->range);
  return quantParams.scale <= need->mostSteps * need->step ? std::optional(quantParams)
                                                           : std::nullopt;
}

/// Sums and products with constants, such as a picture's normalisation, become the scale and the
/// offset of the port. It then holds the very integers that the model rounds to. Returns what the
/// port holds.
Value *foldIntoPort(Graph &graph, Value *input) {
  Scaled last = Scaled::plain(input);
  for (const Node *user; (user = last.stored->soleUser());) {
    const auto *binary = user->as<BinaryOp>();
    if (!binary || binary->fn > BinaryFn::Div || !user->input(1)->constant() ||
        user->output()->type() != input->type())
      break;
    // Here input = stored * scales + offsets.
    const Tensor constant = user->input(1)->constant()->compacted();
    if (binary->fn == BinaryFn::Mul)
      last.scales = combined(last.scales, constant, std::divides());
    else if (binary->fn == BinaryFn::Div)
      last.scales = combined(last.scales, constant, std::multiplies());
    else if (const Tensor term = combined(last.scales, constant, std::multiplies());
             binary->fn == BinaryFn::Add)
      last.offsets = combined(last.offsets, term, std::minus());
    else
      last.offsets = combined(last.offsets, term, std::plus());
    last.stored = user->output();
  }
  if (last.stored == input || last.varyingAxes().size() > 1 ||
      !llvm::all_of(last.scales.data<float>(), [](float scale) { return std::isnormal(scale); }) ||
      !llvm::all_of(last.offsets.data<float>(), [](float term) { return std::isfinite(term); }) ||
      !quantParamsForNeed(NeedFinder().needOf(*last.stored)))
    return input;
  Value *stored = scaleInput(graph, input, last.scales, last.offsets);
  last.stored->name.clear();
  graph.replaceUses(last.stored, stored);
  graph.eraseDeadCode();
  return stored;
}

} // namespace

void deriveFromLaterRoundings(Graph &graph) {
  for (Value *input : graph.inputs()) {
    if (input->quantization || input->element() != ElementType::F32 || !input->type().isStatic())
      continue;
    Value *stored = foldIntoPort(graph, input);
    stored->quantization = quantParamsForNeed(NeedFinder().needOf(*stored));
  }
  quant::inheritQuantParams(graph);
  NeedFinder finder;
  for (const Node &node : graph.nodes())
    if (Value &result = *node.output(); sumsProducts(node) && isFloat(result.element()) &&
                                        !result.quantization && !isNeverStored(result))
      result.quantization = quantParamsForNeed(finder.needOf(result));
}

} // namespace dlac::nvdla::backend
