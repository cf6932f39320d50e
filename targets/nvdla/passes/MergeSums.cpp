// conv(a, A) + conv(b, B) becomes conv(concat(a, b), concat(A, B)) when both are 1x1 and of stride
// 1, as at the start of a ResNet's first stage. The first sum then never goes to memory and back.
// In int8 the two inputs have scales of their own, so this is for fp16.
#include "support/Half.h"
#include "targets/nvdla/ir/sdp/Stages.h"
#include "targets/nvdla/passes/LayerPairs.h"
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/ConvPlanner.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool isPointwise(const Layer &layer) {
  const auto *conv = layer.as<Convolution>();
  const auto keepsPixels = [](const WindowAxis &axis, int64_t size) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.outputs == size;
  };
  return conv && !conv->computedWeights && !layer.isInt8() && !layer.pooling &&
         !layer.input.feature->pixels && keepsPixels(conv->window2d.rows, layer.input.rows.size) &&
         keepsPixels(conv->window2d.columns, layer.input.columns.size);
}

bool isBias(const SdpStep &step) {
  return step.kind == SdpStep::Kind::Add && !step.tensor;
}

/// The second one's lanes start at `seam`.
Filter sideBySide(const Filter &first, const Filter &second, int64_t seam) {
  const int64_t lanes = seam + int64_t(second.lanes.size());
  Filter filter{Tensor(ElementType::F32, {first.kernelCount() * lanes})};
  for (int64_t k = 0; k < first.kernelCount(); ++k) {
    float *weights = &filter.values.mutableData<float>()[k * lanes];
    first.gather(k, {0, seam}, weights);
    second.gather(k, {0, lanes - seam}, weights + seam);
    filter.kernels.push_back({k * lanes, 0});
  }
  for (int64_t lane = 0; lane < lanes; ++lane)
    filter.lanes.push_back({lane, 0});
  return filter;
}

/// The copies and the layer that replace both, if they are faster. `addition` is the step of the
/// second that adds the first.
std::vector<Layer> merged(Network &network, const Layer &first, const Layer &second,
                          size_t addition, const Settings &settings) {
  const Hardware hardware = hardwareOf(second, network.hardware);
  const int64_t seam = roundUp(first.input.channels.size, hardware.atomLanes());
  const int64_t lanes = seam + second.input.channels.size, kernels = second.output.channels.size;
  // Then it gains even if neither input can be written in place.
  if (lanes > kernels)
    return {};
  Layer layer = second;
  layer.head = Convolution{
      sideBySide(first.as<Convolution>()->filter, second.as<Convolution>()->filter, seam),
      second.as<Convolution>()->window2d};
  SdpStep bias{SdpStep::Kind::Add, std::vector<float>(kernels)};
  for (const SdpSteps &steps : {first.steps, ArrayRef(second.steps).take_front(addition).vec()})
    for (const SdpStep &step : steps)
      for (int64_t k = 0; k < kernels; ++k)
        bias.constants[k] += step.constantFor(k);
  layer.steps.erase(layer.steps.begin(), layer.steps.begin() + int64_t(addition));
  layer.steps.front() = bias;
  layer.input = network.addLike(second.input.channelSlice({0, lanes}));

  const auto cyclesOf = [&](const Layer &one) {
    const std::optional<ConvPlan> plan = planConvolution(one, settings);
    return plan ? plan->cycles : INT32_MAX;
  };
  if (measureWeights(bias.constants).largestMagnitude > kHalfMax ||
      !assignStages(layer.steps, hardware) ||
      cyclesOf(layer) >= cyclesOf(first) + cyclesOf(second)) {
    network.features.pop_back();
    return {};
  }
  return {{layer.name, first.input, layer.input.channelSlice({0, first.input.channels.size})},
          {layer.name, second.input, layer.input.channelSlice({seam, second.input.channels.size})},
          layer};
}

} // namespace

void mergeSums(Network &network, const Settings &settings) {
  if (!settings.uses(Optimization::MergeSums))
    return;
  const auto additionOf = [](const Layer &second) {
    return llvm::find_if_not(second.steps, isBias);
  };
  const auto addend = [&](const Layer &second) {
    const auto addition = additionOf(second);
    return isPointwise(second) && addition != second.steps.end() &&
                   addition->kind == SdpStep::Kind::Add && addition->isPerElement()
               ? addition->tensor
               : Box();
  };
  rewriteLayerPairs(network, addend, [&](Layer &first, Layer &second) {
    return isPointwise(first) && llvm::all_of(first.steps, isBias)
               ? merged(network, first, second, additionOf(second) - second.steps.cbegin(),
                        settings)
               : std::vector<Layer>();
  });
}

} // namespace dlac::nvdla::backend
