// The steps that fit int8 layers to the integer engines, before and after fusion.
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/passes/Int8.h"
#include "targets/nvdla/schedule/ConvPlanner.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// Quantised weights stay exact. A layer's multipliers share one shift, so its steps are
/// kept near `usualStep` where that costs nothing.
double stepFor(ArrayRef<float> weights, float quantScale, double usualStep) {
  constexpr double kWidestRatio = 256;
  const std::optional<IntegerRange> integers = integerRangeOf(weights, quantScale);
  if (!integers || !integers->fitsInt8())
    return weights.empty() ? usualStep
                           : std::max(measureWeights(weights).largestMagnitude / double(INT8_MAX),
                                      usualStep / kWidestRatio);
  if (integers->magnitude() > INT8_MAX)
    return integers->most > INT8_MAX ? -integers->scale : integers->scale;
  const int64_t mostParts = INT8_MAX / integers->magnitude();
  return integers->scale /
         std::clamp(std::round(integers->scale / usualStep), 1.0, double(mostParts));
}

/// For each kernel whose weights need nine bits, the largest that eight can hold. Empty for none.
std::vector<float> limitsOfWideKernels(const Filter &filter) {
  std::vector<float> limits;
  filter.forEachKernel([&](int64_t kernel, ArrayRef<float> weights) {
    if (const std::optional<IntegerRange> integers =
            integerRangeOf(weights, filter.quantScale(kernel));
        integers && !integers->fitsInt8() && integers->most - integers->least <= UINT8_MAX) {
      limits.resize(filter.kernelCount(), INFINITY);
      limits[kernel] = float(integers->scale * INT8_MAX);
    }
  });
  return limits;
}

/// The filter's values twice: within the limits, and then what is left of them.
Tensor splitValues(const Filter &filter, ArrayRef<float> limits) {
  const int64_t count = filter.values.elementCount();
  Tensor values(ElementType::F32, {2 * count});
  const MutableArrayRef<float> halves = values.mutableData<float>();
  for (const auto &[kernel, limit] : llvm::zip(filter.kernels, limits))
    for (const Filter::Line &lane : filter.lanes)
      for (size_t t = 0; lane.group >= 0 && lane.group == kernel.group && t < filter.taps.size();
           ++t)
        if (filter.taps[t] != Filter::kZeroTap) {
          const int64_t index = kernel.offset + lane.offset + filter.taps[t];
          const float weight = filter.values.data<float>()[index];
          halves[index] = std::clamp(weight, -limit, limit);
          halves[count + index] = weight - halves[index];
        }
  return values;
}

/// uint8 weights less their zero point need nine bits, and the multipliers know no zero point for
/// them. So each atom of the input comes twice, and each weight is the sum of two.
void splitWideWeights(Network &network, Layer &layer) {
  Filter &filter = layer.as<Convolution>()->filter;
  const std::vector<float> limits = limitsOfWideKernels(filter);
  if (limits.empty())
    return;
  const int64_t atom = network.hardware.atomLanes(), count = filter.values.elementCount();
  Lanes from, to;
  std::vector<Filter::Line> lines;
  for (int64_t first = 0, size = int64_t(filter.lanes.size()); first < size; first += atom)
    for (const int64_t offset : {int64_t(0), count})
      for (int64_t lane = first; lane < std::min(first + atom, size); ++lane) {
        from.push_back(int32_t(lane));
        to.push_back(int32_t(lines.size()));
        lines.push_back({filter.lanes[lane].offset + offset, filter.lanes[lane].group});
      }
  filter.values = splitValues(filter, limits);
  filter.lanes = std::move(lines);

  const int64_t height = layer.input.rows.size, width = layer.input.columns.size;
  Feature &doubled = network.addFeature(int64_t(to.size()), height, width);
  doubled.quantParams = layer.input.feature->quantParams;
  network.layers.push_back({layer.name, layer.input, doubled.whole(),
                            Convolution{Filter::selecting(from, to), {{height}, {width}}}});
  layer.input = doubled.whole();
}

/// These kernels of a convolution that has at most a bias, with a copy of their weights alone.
Layer someKernels(const Layer &layer, Span kernels) {
  Layer part = layer;
  Filter &filter = part.as<Convolution>()->filter;
  filter = filter.copyOf(kernels);
  for (SdpStep &bias : part.steps)
    bias.constants = ArrayRef(bias.constants).slice(kernels.begin, kernels.size).vec();
  part.output = layer.output.channelSlice({0, kernels.size});
  return part;
}

/// Where a group of kernels does not fit the buffer, a sum in parts would be rounded on the way.
/// Fewer kernels at a time, each few into an atom of their own, keep it exact.
void thinKernelGroups(Network &network, Layer &layer, const Settings &settings) {
  const int64_t atom = network.hardware.atomLanes(), total = layer.output.channels.size;
  const auto isBias = [&](const SdpStep &step) { return int64_t(step.constants.size()) == total; };
  if (!llvm::all_of(layer.steps, isBias) || planConvolution(layer, settings))
    return;
  int64_t count = std::min(atom, total) / 2;
  while (count > 0 && !planConvolution(someKernels(layer, {0, count}), settings))
    count /= 2;
  if (count == 0)
    return;
  const int64_t height = layer.output.rows.size, width = layer.output.columns.size;
  Lanes lanes;
  for (int64_t kernel = 0; kernel < total; ++kernel)
    lanes.push_back(int32_t(kernel / count * atom + kernel % count));
  Feature &spread = network.addFeature(lanes.back() + 1, height, width);
  spread.quantParams = layer.output.feature->quantParams;
  for (int64_t first = 0; first < total; first += count) {
    const int64_t size = std::min(count, total - first);
    network.layers.emplace_back(someKernels(layer, {first, size})).output =
        spread.whole().channelSlice({lanes[first], size});
  }
  layer = {layer.name, spread.whole(), layer.output,
           Convolution{Filter::selecting(lanes, identityLanes(total)), {{height}, {width}}}};
}

/// Only the Y stage can take a zero point off a factor.
void centerFactor(Network &network, Layer &layer, SdpStep &step) {
  if (step.kind != Kind::Mul || !step.tensor || step.tensor.feature->quantParams.zeroPoint == 0)
    return;
  if (step.isPerElement() && layer.as<Stream>() && layer.input.feature->quantParams.zeroPoint == 0)
    return std::swap(layer.input, step.tensor);
  if (network.hardware.config.hasSdpY)
    return;
  const Box centered = network.addLike(step.tensor);
  centered.feature->quantParams =
      QuantParams::symmetric(step.tensor.feature->quantParams.magnitude());
  network.layers.push_back(
      {layer.name, step.tensor, centered, Stream{}, {SdpStep::scalar(Kind::Mul, 1)}});
  step.tensor = centered;
}

/// The ALU can only shift its operand up, so of two very unequal tensors that must be the coarser.
void leadWithFinerTensor(Layer &layer, SdpStep &step) {
  if (step.isPerElement() && layer.as<Stream>() && step.kind != Kind::Mul &&
      step.kind != Kind::PRelu &&
      layer.input.feature->quantParams.scale > INT16_MAX * step.tensor.feature->quantParams.scale)
    std::swap(layer.input, step.tensor);
}

/// A stage's operands have 16 bits and one shift, so one stage alone may not hold them all.
constexpr double kMostErrorSteps = 2;

/// A bound falls between two steps of the input, which may be many of the result's. Saturation
/// commutes with a clamp, so the input can take the result's scale first.
void rescaleBeforeClamp(Network &network, Layer &layer) {
  const SdpStep &step = layer.steps.front();
  if (!layer.as<Stream>() || step.tensor || (step.kind != Kind::Min && step.kind != Kind::Max))
    return;
  const std::optional<IntegerPass> pass = planIntegerPass(layer, network.hardware);
  if (!pass || pass->errorSteps <= kMostErrorSteps)
    return;
  const Box rescaled = network.addLike(layer.output);
  rescaled.feature->quantParams = layer.output.feature->quantParams;
  network.layers.push_back(
      {layer.name, layer.input, rescaled, Stream{}, {SdpStep::scalar(Kind::Mul, 1)}});
  layer.input = rescaled;
}

void requireAccuracy(const Layer &layer, const Hardware &hardware) {
  if (const std::optional<IntegerPass> pass = planIntegerPass(layer, hardware);
      pass && pass->errorSteps > kMostErrorSteps)
    refuse(layer.name, ": its channels' biases and scales differ too much for the SDP of ",
           hardware.config.name, ", and one would be off by ", std::round(pass->errorSteps),
           " steps; use a configuration with both sdp_x1 and sdp_x2, or quantise its weights per "
           "tensor");
}

} // namespace

void quantizeWeights(Layer &layer) {
  if (const Box weights = layer.computedWeights()) {
    layer.steps.insert(layer.steps.begin(),
                       SdpStep::scalar(Kind::Mul, weights.feature->quantParams.scale));
    return;
  }
  Filter &filter = layer.as<Convolution>()->filter;
  const QuantParams &input = layer.input.feature->quantParams;
  const double usualStep =
      QuantParams::symmetric(measureWeights(filter.values.data<float>()).largestMagnitude).scale;
  SdpStep zeroPoint{Kind::Add}, undo{Kind::Mul};
  std::vector<float> scales;
  filter.forEachKernel([&](int64_t kernel, ArrayRef<float> weights) {
    const double step = stepFor(weights, filter.quantScale(kernel), usualStep);
    const float scale = scales.emplace_back(float(1 / step));
    int64_t sum = 0;
    for (const float weight : weights)
      sum += nearestInt8(weight * scale);
    zeroPoint.constants.push_back(float(input.real(0) * double(sum)));
    undo.constants.push_back(float(step));
  });
  filter.scales = std::move(scales);
  layer.steps.insert(layer.steps.begin(), {std::move(zeroPoint), std::move(undo)});
}

bool isQuantized(const Network &network) {
  return llvm::any_of(network.features, [](const Feature &feature) {
    return feature.quantParams.source == QuantParams::Source::Model;
  });
}

void adaptToIntegers(Network &network, const Settings &settings) {
  const bool followsModel = isQuantized(network);
  for (Layer &layer : std::exchange(network.layers, {})) {
    network.currentName = layer.name;
    if (layer.isInt8() && layer.as<Convolution>() && !layer.computedWeights() && followsModel) {
      splitWideWeights(network, layer);
      if (layer.output.feature->quantParams.source != QuantParams::Source::LooseBound)
        thinKernelGroups(network, layer, settings);
    }
    if (layer.isInt8() && layer.steps.size() == 1) {
      centerFactor(network, layer, layer.steps.front());
      leadWithFinerTensor(layer, layer.steps.front());
      rescaleBeforeClamp(network, layer);
    }
    network.layers.push_back(std::move(layer));
  }
}

void finishIntegerLayers(Network &network, const Settings &) {
  for (Layer &layer : network.layers) {
    if (layer.output.feature->quantParams.source == QuantParams::Source::LooseBound)
      refuse(layer.name, ": its result has no range, as the model does not quantise it; give a "
                         "table with --calibration, or name it in --fp16-layers");
    if (!layer.isInt8())
      continue;
    if (layer.as<ResponseNorm>() || (!layer.steps.empty() && layer.steps.front().lutFunction))
      tabulate(layer, network.hardware);
    else if (changesNothing(layer))
      layer.steps.clear();
    else
      requireAccuracy(layer, network.hardware);
  }
}

} // namespace dlac::nvdla::backend
