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

QuantParams spanning(double least, double most) {
  const double scale = (most - least) / UINT8_MAX;
  return {scale, int32_t(INT8_MIN - std::lround(least / scale)), QuantParams::Source::Range};
}

/// So far below the top, a whole row of logits has a 400th of its score.
double negligibleLogit(int64_t length) {
  return -std::log(double(length)) - 6;
}

Box maximumOf(Context &context, const Box &x) {
  const Ints shape{x.rows.size, x.columns.size, x.channels.size};
  const Operand all = quantizedWith(
      operandOf({context.whole(x), identityLanes(shape[2])}, layoutOf(shape, 2), shape),
      x.feature->quantParams);
  const Operand top = extremeOfChannels(context, all, 2, Kind::Max);
  return context.placeInLanes(top.view, layoutOf(top.shape, 2), {0}).box;
}

/// A multiple of the step, and what is left. The first has 7 bits, and ends where it masks a logit.
std::pair<Tensor, Tensor> splitBias(const Tensor &bias, double factor, double step) {
  Tensor coarse = bias.clone(), rest = bias.clone();
  for (auto [whole, left] : llvm::zip(coarse.mutableData<float>(), rest.mutableData<float>())) {
    const double steps = std::max(whole / factor / step, -double(INT8_MAX));
    whole = float(std::round(steps) * step);
    left = float((steps - std::round(steps)) * step * factor);
  }
  return {coarse, rest};
}

/// Attention's logits may span hundreds, of which a row needs only the top ten. So their stored
/// form serves just to find each row's maximum, which a second run of the product then takes off
/// before it rounds.
std::optional<Operand> finerLogits(Context &context, const Node &node) {
  const std::optional<Logits> logits = logitsOf(node);
  const double reach = -negligibleLogit(node.input()->sizes().back());
  if (!logits || !logits->values.back()->quantization ||
      context.precisionOf(logits->values.back()) != Precision::Int8 ||
      UINT8_MAX * node.input()->quantization->scale < 1.5 * reach)
    return std::nullopt;
  Network &network = context.network();
  const Operand x = context.operand(logits->values.back());
  Layer again = *llvm::find_if(llvm::reverse(network.layers), [&](const Layer &layer) {
    return layer.output.feature == x.view.feature;
  });
  if (!again.computedWeights() || !again.output.isWhole())
    refuse(node.describe(), ": 255 steps are too coarse for its logits, and the product before it "
                            "takes more than one pass; use nv_full or --target c");
  std::erase_if(network.results, [&](const NamedView &result) {
    return llvm::any_of(logits->values,
                        [&](const Value *value) { return value->name == result.name; });
  });

  // In the product's own units. What is taken off a masked logit saturates out of its reach.
  QuantParams &coarse = x.view.feature->quantParams;
  const bool hasBias = !logits->sums.empty();
  if (hasBias)
    coarse = spanning(coarse.least(), coarse.most() + reach / logits->factor);
  const auto combined = [&](const Operand &a, const Operand &b) {
    return quantizedWith(StepBuilder(context, a).apply(Kind::Add, b).finish(), coarse);
  };
  // The product may have more rows than the tensor, which repeat them.
  const Ints shape{again.output.pixels(), again.output.channels.size};
  Layout layout = layoutOf(shape, 1);
  std::tie(layout.height, layout.width) =
      std::pair(again.output.rows.size, again.output.columns.size);
  Operand all = operandOf({again.output, identityLanes(shape[1])}, layout, shape), whole, rest;
  if (hasBias) {
    const auto constantOf = [&](const Tensor &numbers, double step) {
      Operand some = context.expand(context.constant(numbers), x.shape)
                         .reshaped({product(x.shape) / shape[1], shape[1]});
      some.view.feature->quantScale = float(step);
      return context.slice(some, 0, {0, some.shape[0], 1, shape[0] / some.shape[0]});
    };
    const auto [first, second] = splitBias(logits->bias(), logits->factor, 2 * coarse.scale);
    whole = constantOf(first, 2 * coarse.scale);
    rest = constantOf(second, 0);
    all = combined(all, whole);
  }
  Operand taken = context.expand(extremeOfChannels(context, all, 1, Kind::Max), shape);
  if (hasBias) {
    Operand negated = context.mapConstant(whole, [](float number) { return -number; });
    negated.view.feature->quantScale = whole.view.feature->quantScale;
    taken = combined(context.settle(taken, layout), negated);
  }
  const Box operand = context.placeInLanes(taken.view, layout, identityLanes(shape[1])).box;
  llvm::append_range(again.steps, SdpSteps{SdpStep::scalar(Kind::Mul, -1),
                                           SdpStep::perElement(Kind::Add, operand),
                                           SdpStep::scalar(Kind::Mul, -logits->factor)});
  const double margin = (hasBias ? 2 : 1) * logits->factor * coarse.scale;
  const QuantParams fine = spanning(-reach - margin, margin);
  again.output = network.addLike(again.output);
  all = quantizedWith(operandOf({again.output, identityLanes(shape[1])}, layout, shape), fine);
  context.add(std::move(again));
  if (hasBias)
    all = quantizedWith(StepBuilder(context, all).apply(Kind::Add, rest).finish(), fine);
  Operand finer = x.reshaped(node.input()->sizes());
  finer.view.feature = all.view.feature;
  return finer;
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
