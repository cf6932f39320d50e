// LayerNorm and its kin in int8. The deviations from the mean are stored. Their squares are added
// up with 14 bits each, and the inverse root goes from a convolution's sums straight into the
// product with the deviations.
#include "analysis/Measurement.h"
#include "quant/Layers.h"
#include "support/Ranges.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/integer/Integer.h"
#include "targets/nvdla/lower/integer/Rows.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// Each halves the inverse root, and the weights 64 to 1 add them up.
constexpr int64_t kVarianceRanges = 7;
constexpr double kMeanHeadroom = 2;

std::vector<float> numbersOf(const Value *constant, int64_t count, float absent) {
  return constant ? constant->constant()->asFloats().data<float>().vec()
                  : std::vector<float>(count, absent);
}

class IntegerNorm {
public:
  IntegerNorm(Context &context, const Node &node)
      : context_(context), node_(node), norm_(*node.as<LayerNormOp>()),
        stored_(storedOperandOf(node)), rows_(context, context.operand(stored_.value), norm_.axis,
                                              stored_.units || node.input(1) || node.input(2)),
        input_(quantParamsOf(*stored_.value->quantization)),
        units_(numbersOf(stored_.units, rows_.lanes(), 1)) {}

  Operand lower() {
    const Box deviations = norm_.subtractMean ? centred() : symmetric();
    const auto [pieces, root] = inverseRootOf(deviations);

    std::vector<float> gains = numbersOf(node_.input(1), rows_.lanes(), 1);
    for (auto [gain, unit] : llvm::zip(gains, units_))
      gain *= float(unit * root);
    // The SDP's factors share one shift, which leaves such a one no digits.
    const float faint = measureWeights(gains).largestMagnitude / 1024;
    for (float &gain : gains)
      gain = std::abs(gain) < faint ? 0 : gain;
    // Without a range, it has to be fused with the steps that follow.
    QuantParams result = laterQuantParams(*node_.output()).value_or(QuantParams());
    if (const std::optional<Quantization> needed = quantizationOfNormalized(node_);
        needed && !result)
      result = quantParamsOf(*needed);
    if (result && node_.input(2)) {
      const auto [least, most] = std::ranges::minmax(numbersOf(node_.input(2), 0, 0));
      result = quantParamsOf(quant::quantParamsFor({result.least() - most, result.most() - least}));
    }
    const Operand y = rows_.tensorOf(rows_.spread(
        pieces, wholeWeights({64, 32, 16, 8, 4, 2, 1, 1}),
        {{Kind::Mul, rows_.forEachLane(gains)}, SdpStep::perElement(Kind::Mul, deviations)},
        result));
    if (!node_.input(2))
      return y;
    Ints shape(norm_.axis, 1);
    shape.append(node_.input(2)->sizes());
    return StepBuilder(context_, y)
        .apply(Kind::Add, context_.operand(node_.input(2)).reshaped(shape))
        .finish();
  }

private:
  Box symmetric() const {
    const Box &x = rows_.elements();
    const Box y = context_.network().addLike(x);
    y.feature->quantParams = input_.zeroPoint == 0 ? inStepsOf(input_.scale)
                                                   : QuantParams::symmetric(input_.magnitude());
    context_.add({.input = x, .output = y, .steps = {SdpStep::scalar(Kind::Mul, 1)}});
    return y;
  }

  /// In the operand's units.
  Box centred() const {
    const auto lanes = double(rows_.lanes());
    std::vector<Box> means{rows_.elements()};
    // What only moves the operand gets its parameters later.
    if (!means.front().feature->quantParams)
      means.front().feature->quantParams = input_;
    const double factor = rows_.averagePixels(means, false);
    const double meanUnit = std::accumulate(units_.begin(), units_.end(), 0.0) / lanes;
    std::vector<float> weights;
    for (const float unit : units_)
      weights.push_back(float(unit / factor / lanes));
    // The worst case would double the deviations' step.
    Interval range = Interval{input_.least(), input_.most()} * meanUnit;
    if (const Measurement *measured = node_.output()->measured.get();
        measured && measured->meansTakenOff) {
      const double most =
          kMeanHeadroom * measured->meansTakenOff->magnitude() + input_.scale * meanUnit;
      range = clamped(Interval{-most, most}, range);
    }
    const QuantParams ofMean = quantParamsOf(quant::quantParamsFor(range));
    const Box mean = rows_.gather(means.front(), weights, ofMean);

    std::vector<float> perUnit;
    for (const float unit : units_)
      perUnit.push_back(-1 / unit);
    const double shift = 1 / std::ranges::min(units_);
    return rows_.spread(
        mean, wholeWeights({1}),
        {{Kind::Mul, rows_.forEachLane(perUnit)}, SdpStep::perElement(Kind::Add, rows_.elements())},
        QuantParams::symmetric(
            std::max(input_.most() - shift * range.least, shift * range.most - input_.least())));
  }

  /// Lanes whose weighted sum, times the number, is 1 / sqrt(variance + epsilon).
  std::pair<Box, double> inverseRootOf(const Box &deviations) const {
    const double largest = Formula::kDigitBase * deviations.feature->quantParams.scale;
    std::vector<Box> squares =
        digitsOf(context_, deviations, "x^2", {.slope = 1 / largest, .exponent = 2}, 2);
    const double factor = rows_.averagePixels(squares, true);

    const double largestUnit = std::ranges::max(units_);
    std::vector<float> weights;
    for (const float unit : units_)
      weights.push_back(float(std::pow(unit / largestUnit, 2)));
    // What the sum is worth as a variance, which is at most the mean square.
    const double worth = std::pow(largest * largestUnit, 2) / factor / double(rows_.lanes());
    const double most = std::accumulate(weights.begin(), weights.end(), 0.0) * factor *
                            std::pow(std::min(input_.magnitude() / largest, 1.0), 2) +
                        norm_.epsilon / worth;
    SumRanges ranges{.ratio = 4, .count = kVarianceRanges};
    ranges.step = std::exp2(
        std::ceil(std::log2(most / SumRanges::kTop / std::pow(ranges.ratio, ranges.count - 1))));
    // The SDP's multipliers must reach from a square's first digit to a step.
    ranges.step = std::max(ranges.step, stored_.units ? 0x1p-28 : 0x1p-21);
    const Box sums =
        rows_.sumInRanges(squares, stored_.units ? ArrayRef(weights) : ArrayRef<float>(),
                          norm_.epsilon / worth, ranges, 1);
    // Each range gives what the root falls by within it. The spare lane gives what is left at the
    // top.
    const Formula fall{.slope = ranges.ratio / SumRanges::kTop, .exponent = -0.5, .less = 0.5};
    return {lookUp(context_, sums, "1/sqrt in one range", fall, inStepsOf(0.5 / INT8_MAX)),
            1 / std::sqrt(ranges.least() * worth) / 64};
  }

  Context &context_;
  const Node &node_;
  const LayerNormOp &norm_;
  const StoredOperand stored_;
  const Rows rows_;
  const QuantParams input_;
  /// What a stored 1 stands for, in each lane of a row.
  const std::vector<float> units_;
};

} // namespace

Operand lowerIntegerNorm(Context &context, const Node &node) {
  return IntegerNorm(context, node).lower();
}

} // namespace dlac::nvdla::backend
