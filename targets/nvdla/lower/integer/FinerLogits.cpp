// Attention's logits may span hundreds, of which a row needs only the top ten. So their stored form
// serves just to find each row's maximum, which a second run of the product then takes off before
// it rounds.
#include "targets/nvdla/legalize/int8/Masks.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/Products.h"
#include "targets/nvdla/lower/integer/Integer.h"
#include "targets/nvdla/lower/integer/Rows.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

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

/// Terms in the product's own units, each with its negative.
using SignedTerms = std::vector<std::pair<Operand, Operand>>;

/// In the shape of its sum, and in these steps of the product.
std::pair<Operand, Operand> signedMask(Context &context, const Logits &logits, double step) {
  const auto times = [&](const Operand &x, double factor) {
    return quantizedWith(StepBuilder(context, x).apply(Kind::Mul, factor).finish(),
                         {step, factor > 0 ? INT8_MAX : INT8_MIN, QuantParams::Source::Range});
  };
  const auto [sum, value, later] = *logits.mask;
  Operand mask = times(context.operand(value), later / logits.factor);
  if (!swallowsLogits(*value)) {
    const Operand top = extremeOfChannels(context, mask, mask.rank() - 1, Kind::Max);
    mask = quantizedWith(StepBuilder(context, mask).apply(Kind::Add, times(top, -1)).finish(),
                         mask.view.feature->quantParams);
  }
  const Ints shape = sum->output()->sizes();
  return {context.expand(mask, shape), context.expand(times(mask, -1), shape)};
}

} // namespace

std::optional<Operand> finerLogits(Context &context, const Node &softmax) {
  const std::optional<Logits> logits = logitsOf(softmax);
  const double reach = -negligibleLogit(softmax.input()->sizes().back());
  if (!logits || !logits->values.back()->quantization ||
      llvm::any_of(
          logits->values,
          [&](const Value *value) { return context.precisionOf(value) != Precision::Int8; }) ||
      UINT8_MAX * softmax.input()->quantization->scale < 1.5 * reach)
    return std::nullopt;
  Network &network = context.network();
  const Operand x = context.operand(logits->values.back());
  Layer again = *llvm::find_if(llvm::reverse(network.layers), [&](const Layer &layer) {
    return layer.output.feature == x.view.feature;
  });
  if (!again.computedWeights() || !again.output.isWhole())
    refuse(softmax.describe(), ": 255 steps are too coarse for its logits, and the product before "
                               "it takes more than one pass; use nv_full or --target c");
  std::erase_if(network.results, [&](const NamedView &result) {
    return llvm::any_of(logits->values,
                        [&](const Value *value) { return value->name == result.name; });
  });

  // In the product's own units. What is taken off a masked logit saturates out of its reach.
  QuantParams &coarse = x.view.feature->quantParams;
  const bool hasBias = !logits->sums.empty();
  if (hasBias || logits->mask)
    coarse = spanning(coarse.least(), coarse.most() + reach / logits->factor);
  const auto combined = [&](const Operand &a, const Operand &b) {
    return quantizedWith(StepBuilder(context, a).apply(Kind::Add, b).finish(), coarse);
  };
  const Ints shape{again.output.pixels(), again.output.channels.size};
  Layout layout = layoutOf(shape, 1);
  std::tie(layout.height, layout.width) =
      std::pair(again.output.rows.size, again.output.columns.size);
  // The product may have more rows than the tensor, which repeat them.
  const auto asStored = [&](const Operand &term) {
    const Operand rows =
        context.transpose(term.reshaped(x.shape), storedOrderOf(*logits->values.back()->producer()))
            .reshaped({product(x.shape) / shape[1], shape[1]});
    return context.slice(rows, 0, {0, rows.shape[0], 1, shape[0] / rows.shape[0]});
  };

  SignedTerms terms;
  Operand rest;
  if (hasBias) {
    const auto constantOf = [&](const Operand &numbers, double step) {
      numbers.view.feature->quantScale = float(step);
      return asStored(context.expand(numbers, x.shape));
    };
    const double step = 2 * coarse.scale;
    const auto [first, second] = splitBias(logits->bias(), logits->factor, step);
    const Operand whole = context.constant(first);
    terms.emplace_back(
        constantOf(whole, step),
        constantOf(context.mapConstant(whole, [](float number) { return -number; }), step));
    rest = constantOf(context.constant(second), 0);
  }
  if (logits->mask) {
    const auto [mask, negated] = signedMask(context, *logits, coarse.scale);
    terms.emplace_back(asStored(mask), asStored(negated));
  }
  Operand all = operandOf({again.output, identityLanes(shape[1])}, layout, shape);
  for (const Operand &term : llvm::make_first_range(terms))
    all = combined(all, term);
  Operand taken = context.expand(extremeOfChannels(context, all, 1, Kind::Max), shape);
  for (const Operand &negated : llvm::make_second_range(terms))
    taken = combined(context.settle(taken, layout), negated);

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
  Operand finer = x.reshaped(softmax.input()->sizes());
  finer.view.feature = all.view.feature;
  return finer;
}

} // namespace dlac::nvdla::backend
