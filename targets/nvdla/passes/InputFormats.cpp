// An input of a few channels wastes most of each atom and of the multipliers. As pixels it takes a
// quarter of the memory or less, and image mode multiplies a whole kernel row at once.
#include "support/Ranges.h"
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/ConvPlanner.h"
#include "targets/nvdla/schedule/ImageMode.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

bool reads(const Layer &layer, const Feature &feature) {
  return llvm::any_of(layer.reads(), [&](const Box &box) { return box.feature == &feature; });
}

/// Nothing unless all that read it are convolutions that fit as they are.
std::optional<int64_t> readerCycles(const Network &network, const Feature &input,
                                    const Settings &settings) {
  int64_t cycles = 0;
  for (const Layer &layer : network.layers) {
    if (!reads(layer, input))
      continue;
    // The SDP cannot read pixels.
    const auto readsIt = [&](const SdpStep &step) { return step.tensor.feature == &input; };
    if (!layer.as<Convolution>() || layer.computedWeights() || llvm::any_of(layer.steps, readsIt))
      return std::nullopt;
    Layer trial = layer;
    if (layer.input.feature->pixels)
      padKernelForImageMode(trial, network.hardware);
    const std::optional<ConvPlan> plan = planConvolution(trial, settings);
    if (!plan)
      return std::nullopt;
    cycles += plan->cycles;
  }
  return cycles;
}

void usePixelsIfFaster(const Network &network, Feature &input, const Settings &settings) {
  // NVIDIA's nvdla_runtime cannot fill grey fp16 pixels from an image file.
  if (input.channels == 1 && input.precision != Precision::Int8)
    return;
  const std::optional<int64_t> asFeature = readerCycles(network, input, settings);
  if (input.precision == Precision::Int8)
    input.pixels = input.channels == 1 ? ImageInput{PixelFormat::R8, 1, 1}
                                       : ImageInput{PixelFormat::A8B8G8R8, 4, 1};
  else
    input.pixels.emplace();
  const std::optional<int64_t> asPixels = readerCycles(network, input, settings);
  if (!asPixels || (asFeature && *asFeature <= *asPixels))
    input.pixels.reset();
}

/// The input converter subtracts whole numbers. The scale goes into the weights, and what is left
/// of the mean into the bias.
void foldNormalization(Layer &layer, const ImageInput &pixels) {
  Filter &filter = layer.as<Convolution>()->filter;
  const int64_t kernels = filter.kernelCount(), taps = filter.tapCount();
  const auto lanes = int64_t(filter.lanes.size());
  if (layer.steps.empty())
    layer.steps.push_back({SdpStep::Kind::Add, std::vector<float>(kernels)});
  filter = filter.copyOf({0, kernels});
  if (!areAllEqual(ArrayRef(pixels.scales).take_front(lanes)))
    filter.quantScales.clear();
  for (float &scale : filter.quantScales)
    scale *= float(std::abs(pixels.scales.front()));
  for (int64_t k = 0; k < kernels; ++k) {
    float *weights = filter.values.mutableData<float>().data() + k * taps * lanes;
    for (int64_t i = 0; i < taps * lanes; ++i) {
      const double mean = pixels.means[i % lanes];
      weights[i] *= float(pixels.scales[i % lanes]);
      layer.steps.front().constants[k] -= weights[i] * float(mean - std::round(mean));
    }
  }
}

/// Puts a convolution that only copies between the pixels and the layers that read them.
void convertToFeature(Network &network, const NamedView &port, const Settings &settings) {
  Feature &input = *port.view.feature;
  Feature *converted = network.addLike(input.whole()).feature;
  converted->needsDenseRows = input.needsDenseRows;
  converted->quantParams = input.quantParams;
  auto redirect = [&](Box &box) { box.feature = box.feature == &input ? converted : box.feature; };
  for (Layer &layer : network.layers) {
    redirect(layer.input);
    for (SdpStep &step : layer.steps)
      redirect(step.tensor);
  }
  const Lanes &lanes = port.view.lanes;
  const Layer conversion{
      text("input ", quoted(port.name)), input.whole(), converted->whole(),
      Convolution{Filter::selecting(lanes, lanes), {{input.height}, {input.width}}}};
  if (!planConvolution(conversion, settings))
    refuse(conversion.name, " does not fit image mode; use --input-format feature");
  network.layers.insert(network.layers.begin(), conversion);
}

/// Of pixel - mean, in int8. Padding has one value for all channels, so unless the means are equal
/// the converter centres each and shrinks it to fit.
QuantParams quantParamsOfImage(const ImageInput &pixels) {
  const auto [least, most] = std::ranges::minmax(pixels.means);
  if (std::round(least) == std::round(most))
    return {1, int32_t(std::lround(least)) + INT8_MIN, QuantParams::Source::Range};
  return QuantParams::symmetric(std::max(UINT8_MAX - std::round(least), std::round(most)));
}

void usePixels(Network &network, const NamedView &port, const Settings &settings) {
  if (port.scale)
    refuse("input ", quoted(port.name),
           " needs a scale to fit the hardware's numbers, which "
           "pixels cannot have; leave out --input-format");
  Feature &input = *port.view.feature;
  const bool isSigned = settings.pixels->means.empty();
  if (isSigned && input.precision != Precision::Int8)
    refuse("input ", quoted(port.name),
           " stays in fp16, so it cannot be int8 pixels; leave out --input-format");
  const ImageInput &pixels = input.pixels.emplace(
      isSigned ? *settings.pixels : settings.pixels->forChannels(input.channels, port.name));
  if (!readerCycles(network, input, settings))
    convertToFeature(network, port, settings);
  if (isSigned)
    return;
  if (input.precision == Precision::Int8) {
    if (pixels.componentBytes > 1)
      refuse("an int8 layer cannot read fp16 pixels; use --input-format r8 or rgba8");
    input.quantParams = quantParamsOfImage(pixels);
  }
  for (Layer &layer : network.layers)
    if (pixels.componentBytes == 1 && reads(layer, input))
      foldNormalization(layer, pixels);
}

/// A subgraph may want an image of the model in another layout. The host then converts the pixels.
bool isModelsImage(const NamedView &port, size_t index, const Settings &settings) {
  if (!settings.imageChannelAxes)
    return true;
  const auto axis = settings.imageChannelAxes->find(index);
  return axis != settings.imageChannelAxes->end() &&
         port.view.factors == simplified(layoutOf(port.type.sizes(), axis->second).factors);
}

} // namespace

void chooseInputFormats(Network &network, const Settings &settings) {
  const int64_t mostChannels = settings.pixels.value_or(ImageInput{}).components;
  bool foundImage = false;
  for (size_t index = 0; index < network.inputs.size(); ++index) {
    const NamedView &port = network.inputs[index];
    if (port.type.rank() != 4 || port.view.feature->channels > mostChannels)
      continue;
    foundImage = true;
    if (settings.pixels && isModelsImage(port, index, settings))
      usePixels(network, port, settings);
    else if (settings.uses(Optimization::ImageMode) && !settings.featureInputs)
      usePixelsIfFaster(network, *port.view.feature, settings);
  }
  for (Layer &layer : network.layers)
    if (layer.input.feature->pixels)
      padKernelForImageMode(layer, network.hardware);
  if (settings.pixels && !settings.imageChannelAxes && !foundImage)
    settings.pixels->refuseForLackOfImages();
}

} // namespace dlac::nvdla::backend
