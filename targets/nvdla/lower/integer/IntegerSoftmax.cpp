// Softmax in int8, as exp(x - log(sum(exp(x)))). The logarithm goes from a convolution's sums
// straight into the difference, so nothing is divided.
#include "passes/Match.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/integer/Integer.h"
#include "targets/nvdla/lower/integer/Rows.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

Box maximumOf(Context &context, const Box &x) {
  const Ints shape{x.rows.size, x.columns.size, x.channels.size};
  const Operand all = quantizedWith(
      operandOf({context.whole(x), identityLanes(shape[2])}, layoutOf(shape, 2), shape),
      x.feature->quantParams);
  const Operand top = extremeOfChannels(context, all, 2, Kind::Max);
  return context.placeInLanes(top.view, layoutOf(top.shape, 2), {0}).box;
}

class IntegerSoftmax {
public:
  /// The rows are x's last axis.
  IntegerSoftmax(Context &context, const Operand &x, const QuantParams &input)
      : context_(context), rows_(context, x, x.rank() - 1, true) {
    const Box &logits = rows_.elements();
    if (!logits.feature->quantParams)
      logits.feature->quantParams = input;
    shifted_ = rows_.spread(maximumOf(context, logits), wholeWeights({-1}),
                            {SdpStep::perElement(Kind::Add, logits)},
                            {input.scale, INT8_MAX, QuantParams::Source::Range});
    // The terms that two digits round away may add up to this count over 32,768.
    constexpr int64_t kMostWithTwoDigits = 300, kMostOctaves = 14;
    const std::vector<Box> terms = digitsOf(context, shifted_, "exp", {Formula::Kind::Exponential},
                                            rows_.lanes() > kMostWithTwoDigits ? 3 : 2);
    // The sum lies between 1 and the length of the row.
    const double octaves = std::log2(double(rows_.lanes()) * 256 / SumRanges::kTop);
    ranges_.ratio = octaves > kMostOctaves ? 4 : 2;
    ranges_.step = ranges_.ratio / 256;
    ranges_.count = int64_t(std::ceil(octaves / std::log2(ranges_.ratio)));
    logarithms_ =
        lookUp(context, rows_.sumInRanges(terms, {}, 0, ranges_), "log in one range",
               {.kind = Formula::Kind::Logarithm, .slope = ranges_.ratio / SumRanges::kTop},
               spanning(0, std::log(ranges_.ratio)));
  }

  Operand logarithm(const QuantParams &result) const { return rows_.tensorOf(logOver(1, result)); }

  /// One logarithm of 8 bits is too coarse for the large scores, so they have their own.
  Operand scores(const QuantParams &result) const {
    const double step = result.scale, most = std::clamp(result.most(), 2 * step, 1 + 2 * step);
    const double seam = std::ceil(most / 4 / step) * step;
    const QuantParams part{step, INT8_MIN, QuantParams::Source::Range};
    Formula exp{Formula::Kind::Exponential, std::log(seam)};
    const Box below =
        lookUp(context_, logOver(seam, spanning(std::log(step / 4 / seam), 0)), "exp", exp, part);
    exp.less = seam;
    const Box above =
        lookUp(context_, logOver(seam, spanning(0, std::log(most / seam))), "exp", exp, part);
    const Operand sum = StepBuilder(context_, rows_.tensorOf(above))
                            .apply(Kind::Add, rows_.tensorOf(below))
                            .finish();
    return quantizedWith(sum, result);
  }

  /// Most of attention's scores are under 1/255, and together they matter.
  std::vector<Operand> digits() const {
    const double least = -2 * std::log(Formula::kDigitBase) - 1;
    std::vector<Operand> parts;
    for (const Box &digit :
         digitsOf(context_, logOver(1, spanning(least, 0)), "exp", {Formula::Kind::Exponential}, 2))
      parts.push_back(rows_.tensorOf(digit));
    return parts;
  }

private:
  /// log(score / unit)
  Box logOver(double unit, const QuantParams &quantParams) const {
    return rows_.spread(logarithms_, wholeWeights(std::vector<float>(ranges_.count, -1)),
                        {SdpStep::scalar(Kind::Add, -std::log(ranges_.least() * unit)),
                         SdpStep::perElement(Kind::Add, shifted_)},
                        quantParams);
  }

  Context &context_;
  const Rows rows_;
  SumRanges ranges_;
  /// The logits less their maximum, and the logarithm of the sum as a part for each range.
  Box shifted_, logarithms_;
};

} // namespace

Operand lowerIntegerSoftmax(Context &context, const Node &node) {
  const SoftmaxOp &op = *node.as<SoftmaxOp>();
  const Operand x = finerLogits(context, node).value_or(context.operand(node.input()));
  const QuantParams &stored = x.view.feature->quantParams;
  const QuantParams input = stored ? stored : quantParamsOf(*node.input()->quantization);
  Ints order = axesExcept(x.rank(), op.axis);
  order.push_back(op.axis);
  const IntegerSoftmax softmax(context, context.transpose(x, order), input);
  if (weighsProduct(node))
    context.terms[node.output()] = softmax.digits();
  const QuantParams result = laterQuantParams(*node.output()).value();
  return context.transpose(op.logarithm ? softmax.logarithm(result) : softmax.scores(result),
                           inverted(order));
}

} // namespace dlac::nvdla::backend
