#include "targets/nvdla/runtime/Trace.h"

#include "targets/nvdla/output/Packing.h"
#include "targets/nvdla/passes/Int8.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// Rounding to fp16 makes a relative error of about 2e-4. A layer rounds its weights and its
/// result, and terms that cancel magnify both.
constexpr double kLayerError = 1.5e-3;
constexpr double kWinogradError = 3e-3;
constexpr double kMostSaturation = 0.04;

double ownError(const Layer &layer) {
  if (layer.isCopy() || layer.as<InPlace>() || layer.rearranges())
    return 0;
  const auto *conv = layer.as<Convolution>();
  double error = conv && conv->plan.mode == ConvPlan::Mode::Winograd ? kWinogradError : kLayerError;
  if (layer.pooling && layer.pooling->mode == PoolMode::Average)
    error += kLayerError;
  if (const auto *norm = layer.as<ResponseNorm>())
    error += norm->lutFunction->fit.error;
  for (const SdpStep &step : layer.steps)
    if (step.lutFunction)
      error += kLayerError + (step.lutFunction->isFinal ? step.lutFunction->fit.error : 0);
  return error;
}

/// The root mean square of an int8 feature's numbers in this run.
using Sizes = llvm::function_ref<double(Feature &)>;

/// What quantisation explains of an int8 layer's result, with a margin.
double integerError(const Layer &layer, Sizes sizeOf) {
  constexpr double kMargin = 2, kErrorOfOneStep = 0.29;
  if (layer.isCopy() || layer.as<InPlace>() || layer.rearranges())
    return 0;
  Feature &output = *layer.output.feature, &input = *layer.input.feature;
  // The PDP rounds an average twice, and the runtime truncates.
  const bool isCoarse =
      layer.as<HostSoftmax>() || (layer.pooling && layer.pooling->mode == PoolMode::Average);
  double noise = output.quantParams.scale * (isCoarse ? 2 : 1);
  if (const auto *conv = layer.as<Convolution>(); conv && conv->filter.values.elementCount() > 1) {
    const Filter &filter = conv->filter;
    double squaredSteps = 0;
    for (const float scale : filter.scales)
      squaredSteps += 1 / (double(scale) * scale);
    const auto kernels = double(filter.kernelCount());
    const auto terms =
        double(Connectivity(filter).connections({0, filter.kernelCount()}) * filter.tapCount());
    noise = std::hypot(noise, sizeOf(input) * std::sqrt(squaredSteps * terms) / kernels);
  }
  return kMargin * kErrorOfOneStep * noise / sizeOf(output);
}

/// Calibration cuts off rare values on purpose, and an element at the end of the range may have
/// lost half as much again as it kept. A larger loss than kMostSaturation is a range that is too
/// narrow.
double saturationError(ArrayRef<float> numbers, const QuantParams &quantParams) {
  double saturated = 0, all = 0;
  for (const float number : numbers) {
    all += number * number;
    if (number == float(quantParams.least()) || number == float(quantParams.most()))
      saturated += number * number;
  }
  if (saturated == 0 || quantParams.source == QuantParams::Source::Model)
    return 0;
  return std::min(std::sqrt(saturated / all) / 2, kMostSaturation);
}

/// For each feature, who writes it and how far it may be from the reference. The reference reads
/// the features that are shown; the errors of those that are not carry on to the next.
struct Provenance {
  const Layer *writer = nullptr;
  double tolerance = 0;
  bool isShown = false;
};

/// Inputs and constants are rounded when they are packed.
double packingError(Feature &feature, Sizes sizeOf) {
  // A constant's scale is its own, or it holds padding, which is exact.
  constexpr double kMostForConstants = 0.02;
  const double error =
      feature.quantParams ? feature.quantParams.scale / 2 / sizeOf(feature) : kLayerError;
  return feature.role == Role::Constant ? std::min(error, kMostForConstants) : error;
}

/// How much of a relative error in this operand is left in the result, in int8.
double magnification(const Layer &layer, Feature &operand, Sizes sizeOf) {
  const auto *conv = layer.as<Convolution>();
  // Where terms cancel, a convolution magnifies the roundings before it.
  if (layer.computedWeights() ||
      (conv && &operand == layer.input.feature && conv->filter.values.elementCount() > 1))
    return 2;
  // Elsewhere errors keep their size, however small the result is.
  return operand.quantParams ? std::max(sizeOf(operand) / sizeOf(*layer.output.feature), 1.0) : 1;
}

std::vector<Provenance> provenanceOf(const Network &network, Sizes sizeOf) {
  std::vector<Provenance> features(network.features.size());
  for (const NamedView &result : network.results)
    features[result.view.feature->id].isShown = true;
  for (const Layer &layer : network.layers) {
    const bool isInteger = bool(layer.output.feature->quantParams);
    double inherited = 0;
    for (const Box &box : layer.reads()) {
      Feature &operand = *box.feature;
      const Provenance &source = features[operand.id];
      const double error = !source.writer   ? packingError(operand, sizeOf)
                           : source.isShown ? 0
                                            : source.tolerance;
      if (error > 0)
        inherited =
            std::max(inherited, error * (isInteger ? magnification(layer, operand, sizeOf) : 1));
    }
    Provenance &result = features[layer.output.feature->id];
    result.writer = &layer;
    const double own = isInteger ? integerError(layer, sizeOf) : ownError(layer);
    result.tolerance = std::max(result.tolerance, std::hypot(inherited, own));
  }
  return features;
}

/// A tensor of zeros is as if one element had one step.
double rootMeanSquare(ArrayRef<float> numbers, const QuantParams &quantParams) {
  double squares = 0;
  for (const float number : numbers)
    squares += double(number) * number;
  return std::sqrt(std::max(squares, quantParams.scale * quantParams.scale) /
                   double(numbers.size()));
}

} // namespace

void Trace::record(const sim::CompletedOperation &operation) {
  const auto &[cube, memoryId, memoryOffset] =
      compiled_.emitted.writes[operation.task][operation.index];
  if (!cube.owner)
    return;
  const Network &network = *compiled_.network;
  Bytes &memory = memories_[cube.owner];
  memory.resize(network.storedBytes(*cube.owner));
  const int64_t heldSurfaceBytes = asHeld(network, cube).surfaceBytes;
  const int64_t rowBytes = cube.width * network.hardware.atomBytes();
  const SharedBytes written = operation.readMemory(
      memoryId, memoryOffset,
      (cube.surfaces - 1) * heldSurfaceBytes + (cube.height - 1) * cube.lineBytes + rowBytes);
  for (int64_t surface = 0; surface < cube.surfaces; ++surface)
    for (int64_t row = 0; row < cube.height; ++row)
      llvm::copy(written.view().slice(surface * heldSurfaceBytes + row * cube.lineBytes, rowBytes),
                 &memory[cube.offsetBytes + surface * cube.surfaceBytes + row * cube.lineBytes]);
}

void Trace::report(ArrayRef<Bytes> inputs, ArrayRef<Bytes> outputs,
                   const std::function<void(LayerResult)> &onLayer) {
  const Network &network = *compiled_.network;
  for (auto [port, bytes] : llvm::zip(network.outputs, outputs))
    memories_[port.view.feature] = bytes;
  for (auto [port, bytes] : llvm::zip(network.inputs, inputs))
    memories_[port.view.feature] = bytes;
  const std::vector<Provenance> features =
      provenanceOf(network, [&](Feature &feature) { return sizeOf(feature); });
  for (const NamedView &port : network.inputs) {
    Feature &feature = *port.view.feature;
    if (port.type.element != ElementType::F32)
      continue;
    if (feature.holdsUnsignedBytes()) {
      onLayer(pixelsAsResult(port.name, resultOf(port, {}, 0).tensor, *feature.pixels));
    } else if (feature.quantParams && !isQuantized(network)) {
      // The reference rounds a quantised model's inputs by itself.
      onLayer(resultOf(port, "input", feature.quantParams.scale / 2 / sizeOf(feature)));
    }
  }
  for (const NamedView &result : network.results) {
    const Provenance &provenance = features[result.view.feature->id];
    if (!provenance.writer)
      continue;
    onLayer(resultOf(result, provenance.writer->name, provenance.tolerance));
  }
}

LayerResult Trace::resultOf(const NamedView &value, std::string layerName, double tolerance) {
  Feature &feature = *value.view.feature;
  LayerResult result{std::move(layerName), value.name, Tensor(value.type),
                     std::max(tolerance, kLayerError)};
  unpackPort(*compiled_.network, value, memories_[&feature.owner()],
             result.tensor.mutableData<float>());
  if (!feature.quantParams)
    return result;
  if (value.scale) {
    const LayerResult stored = resultOf({value.name, value.type, value.view}, {}, tolerance);
    const std::vector<float> scales(value.scale.scales.begin(), value.scale.scales.end());
    result.noise = stored.noise * rootMeanSquare(scales, {0});
    result.tolerance = stored.tolerance;
    return result;
  }
  // The tensor may be a slice of the feature, with smaller numbers than the rest. However few they
  // are, one may be off by a step.
  const ArrayRef<float> numbers = result.tensor.data<float>();
  const double size = rootMeanSquare(numbers, feature.quantParams);
  result.noise = std::hypot(result.tolerance * std::max(sizeOf(feature), size),
                            feature.quantParams.scale / std::sqrt(double(numbers.size())));
  result.tolerance = saturationError(numbers, feature.quantParams);
  return result;
}

double Trace::sizeOf(Feature &feature) {
  const Ints sizes{feature.channels, feature.height, feature.width};
  Tensor numbers = feature.contents;
  if (!numbers) {
    numbers = Tensor(ElementType::F32, sizes);
    unpackElements(*compiled_.network,
                   {&feature, layoutOf(sizes, 0).factors, identityLanes(feature.channels)},
                   memories_[&feature.owner()], numbers.mutableData<float>());
  }
  return rootMeanSquare(numbers.data<float>(), feature.quantParams);
}

LayerResult pixelsAsResult(StringRef inputName, Tensor rounded, const ImageInput &format) {
  return {"input as pixels (--pixel-mean, --pixel-scale)", inputName.str(), std::move(rounded), 0,
          std::abs(std::ranges::max(format.scales, {}, fabs)) / 2};
}

} // namespace dlac::nvdla::backend
