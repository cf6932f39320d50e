// Lowering leaves a scale and a zero point on each feature that holds a tensor with a known range.
// The others, which lie inside a node or on the way to a rounding, get theirs here: from what is
// moved into them, from what they are moved into, or from bounds.
#include "quant/Layers.h"
#include "support/Half.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/passes/Int8.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;
using quant::Range;
using Source = QuantParams::Source;

Range rangeOf(const QuantParams &quantParams) {
  return {quantParams.least(), quantParams.most()};
}

Range rangeOf(ArrayRef<float> numbers) {
  Range range{INFINITY, -INFINITY};
  for (const float number : numbers)
    if (std::abs(number) < kHalfMax)
      range = hull(range, {number, number});
  return range.least <= range.most ? range : Range{};
}

/// The same points, for a feature that is free to be fused away.
QuantParams borrowed(QuantParams quantParams) {
  quantParams.source = std::min(quantParams.source, Source::Range);
  return quantParams;
}

QuantParams covering(const QuantParams &a, const QuantParams &b) {
  if (!a || a.isSameAs(b))
    return borrowed(b);
  QuantParams quantParams = quantParamsOf(quant::quantParamsFor(hull(rangeOf(a), rangeOf(b))));
  quantParams.source = std::min({a.source, b.source, Source::Range});
  return quantParams;
}

Range rangeOf(const Feature &feature) {
  return feature.role == Role::Constant ? rangeOf(feature.contents.data<float>())
                                        : rangeOf(feature.quantParams);
}

Range after(const SdpStep &step, Range x) {
  if (step.lutFunction) {
    std::vector<float> results;
    for (int i = 0; i <= UINT8_MAX; ++i)
      results.push_back(float(step.lutFunction->function(std::lerp(x.least, x.most, i / 255.0))));
    return rangeOf(results);
  }
  const Range y = step.tensor ? rangeOf(*step.tensor.feature) : rangeOf(step.constants);
  switch (step.kind) {
  case Kind::Add:
    return x + y;
  case Kind::Mul:
    return x * y;
  case Kind::PRelu:
    return hull({0, x.most}, {std::min(x.least * y.most, 0.0), std::max(x.least * y.least, 0.0)});
  case Kind::Min:
    return {std::min(x.least, y.least), std::min(x.most, y.most)};
  default:
    return {std::max(x.least, y.least), std::max(x.most, y.most)};
  }
}

Range afterFilter(const Filter &filter, Range x) {
  Range result;
  filter.forEachKernel([&](int64_t, ArrayRef<float> weights) {
    Range sum;
    for (const float weight : weights) {
      sum.least += std::min(weight * x.least, weight * x.most);
      sum.most += std::max(weight * x.least, weight * x.most);
    }
    result = hull(result, sum);
  });
  return result;
}

/// Parameters that hold whatever the layer can compute.
QuantParams boundOf(const Layer &layer) {
  const QuantParams &input = layer.input.feature->quantParams;
  Range range = rangeOf(input);
  bool isLoose = input.source == Source::LooseBound;
  if (const Box weights = layer.computedWeights()) {
    range = range * rangeOf(*weights.feature);
    isLoose = true;
  } else if (const auto *conv = layer.as<Convolution>()) {
    // On its input's step, an average would often be a tie, and the hardware rounds all ties
    // outwards.
    constexpr double kOffTies = 1.013;
    range = afterFilter(conv->filter, {kOffTies * range.least, kOffTies * range.most});
    // Only for an average or a plain sum, with one weight throughout, is the worst case a fair one.
    isLoose |= conv->filter.values.elementCount() > 1;
  }
  for (const SdpStep &step : layer.steps)
    range = after(step, range);
  QuantParams quantParams = quantParamsOf(quant::quantParamsFor(range));
  if (isLoose)
    quantParams.source = Source::LooseBound;
  return quantParams;
}

bool keepsQuantParams(const Layer &layer) {
  const auto *conv = layer.as<Convolution>();
  return layer.steps.empty() &&
         (layer.as<Stream>() || layer.rearranges() || (conv && conv->filter.onlySelects));
}

/// Whether rounding its input with its result's parameters gives the same result.
bool commutesWithRounding(const Layer &layer) {
  if (keepsQuantParams(layer))
    return !layer.pooling || layer.pooling->mode != PoolMode::Average;
  return layer.as<Stream>() && llvm::all_of(layer.steps, [](const SdpStep &step) {
           return step.kind == Kind::Relu ||
                  (!step.tensor && (step.kind == Kind::Max || step.kind == Kind::Min));
         });
}

/// One step for each layer. Fusion joins what fits, and what does not then has a feature and a
/// scale.
void separateSteps(Network &network) {
  for (Layer &layer : std::exchange(network.layers, {})) {
    while (layer.isInt8() && layer.as<Stream>() && layer.steps.size() > 1) {
      const Box between = network.addLike(layer.output);
      network.layers.push_back({layer.name, layer.input, between, Stream{}, {layer.steps.front()}});
      layer.input = between;
      layer.steps.erase(layer.steps.begin());
    }
    network.layers.push_back(std::move(layer));
  }
}

class QuantParamsAssigner {
public:
  explicit QuantParamsAssigner(Network &network) : network_(network), uses_(network) {
    for (Layer &layer : network.layers)
      if (layer.isInt8())
        layers_.push_back(&layer);
  }

  void run() {
    for (Layer *layer : llvm::reverse(layers_))
      joinConcatenation(*layer);
    for (Layer *layer : layers_)
      carryForward(*layer);
    for (Layer *layer : llvm::reverse(layers_))
      carryBackward(*layer->input.feature);
    for (const NamedView &port : network_.inputs)
      requireQuantParams(port);
    for (Layer *layer : layers_)
      complete(*layer);
    for (Layer *layer : layers_)
      settleCopy(*layer);
    for (const Layer &layer : network_.layers)
      if (layer.as<Conversion>() && layer.input.feature->precision == Precision::Int8)
        scaleAfterConversion(layer);
  }

private:
  auto writersOf(const Feature &feature) const {
    return llvm::map_range(uses_.writers[feature.id],
                           [this](size_t i) -> const Layer & { return network_.layers[i]; });
  }
  bool isPart(const Layer &layer) const {
    return uses_.writers[layer.output.feature->id].size() > 1;
  }

  /// A part that takes the parameters of the whole can be written in place. One that others read
  /// too does so only if that costs them less than a bit.
  void joinConcatenation(const Layer &layer) const {
    Feature &part = *layer.input.feature;
    const QuantParams &whole = layer.output.feature->quantParams;
    if (isPart(layer) && whole && part.role == Role::Scratch &&
        part.quantParams.source == Source::Range && llvm::all_of(writersOf(part), canRescale) &&
        (uses_.readers[part.id].size() == 1 ||
         (whole.scale <= 2 * part.quantParams.scale &&
          whole.magnitude() >= 0.9 * part.quantParams.magnitude())))
      part.quantParams = borrowed(whole);
  }

  void carryForward(const Layer &layer) const {
    if (keepsQuantParams(layer) && !isPart(layer) && layer.input.feature->quantParams)
      layer.output.feature->quantParams = borrowed(layer.input.feature->quantParams);
  }

  void carryBackward(Feature &feature) const {
    if (feature.quantParams || feature.role == Role::Constant)
      return;
    QuantParams quantParams;
    for (const size_t position : uses_.readers[feature.id]) {
      const Layer &reader = network_.layers[position];
      if (!reader.isInt8() || !commutesWithRounding(reader) || !reader.output.feature->quantParams)
        return;
      quantParams = covering(quantParams, reader.output.feature->quantParams);
    }
    feature.quantParams = quantParams;
  }

  void requireQuantParams(const NamedView &port) const {
    const Feature &feature = *port.view.feature;
    if (feature.precision == Precision::Int8 && !feature.quantParams &&
        !uses_.readers[feature.id].empty())
      refuse("input ", quoted(port.name),
             " has no range, as the model does not quantise it; give a table with --calibration");
  }

  void complete(const Layer &layer) const {
    for (const Box &box : layer.reads())
      if (box.feature->role == Role::Constant)
        box.feature->quantParams = quantParamsOfConstant(*box.feature);
    carryForward(layer);
    Feature &output = *layer.output.feature;
    if (!output.quantParams && !isPart(layer))
      output.quantParams = boundOf(layer);
    if (!output.quantParams && &layer == &network_.layers[uses_.writers[output.id].back()])
      output.quantParams = quantParamsOfParts(output);
  }

  /// A constant part widens the others' range only if it lies outside.
  QuantParams quantParamsOfParts(const Feature &whole) const {
    QuantParams quantParams;
    Range constants;
    for (const Layer &writer : writersOf(whole))
      if (const Feature &part = *writer.input.feature; part.role == Role::Constant)
        constants = hull(constants, rangeOf(part));
      else
        quantParams = covering(quantParams, part.quantParams);
    return quantParams && constants.least >= quantParams.least() &&
                   constants.most <= quantParams.most()
               ? quantParams
               : covering(quantParams, quantParamsOf(quant::quantParamsFor(constants)));
  }

  /// The way to fp16 is two conversions and then a multiplication by the step.
  void scaleAfterConversion(const Layer &first) const {
    const auto next = [&](const Layer &layer) -> Layer & {
      return network_.layers[uses_.readers[layer.output.feature->id].front()];
    };
    next(next(first)).steps =
        scaleInFp16(first.input.feature->quantParams.scale, network_.hardware);
  }

  static void settleCopy(Layer &layer) {
    Feature &from = *layer.input.feature;
    const QuantParams &to = layer.output.feature->quantParams;
    if (!layer.isCopy() || from.quantParams.isSameAs(to))
      return;
    if (from.role == Role::Constant)
      from.quantParams = to;
    else
      layer.steps.push_back(SdpStep::scalar(Kind::Mul, 1));
  }

  Network &network_;
  const Uses uses_;
  std::vector<Layer *> layers_;
};

} // namespace

bool canRescale(const Layer &layer) {
  return !layer.pooling &&
         (layer.as<Stream>() || layer.as<Convolution>() || layer.as<ResponseNorm>());
}

void assignQuantParams(Network &network, const Settings &) {
  separateSteps(network);
  QuantParamsAssigner(network).run();
}

QuantParams quantParamsOfPartialSum(const Layer &layer) {
  const QuantParams &whole = layer.output.feature->quantParams;
  double bias = 0;
  for (const SdpStep &step : layer.steps)
    if (step.kind == Kind::Add && !step.tensor)
      bias += measureWeights(step.constants).largestMagnitude;
  QuantParams quantParams = QuantParams::symmetric(whole.magnitude() + bias);
  quantParams.source = std::min(whole.source, Source::Range);
  return quantParams;
}

} // namespace dlac::nvdla::backend
