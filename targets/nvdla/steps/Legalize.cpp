// Rewrites layers that no tiling can make fit: padding goes into memory, a kernel that is too large
// becomes a sum of parts, and steps that overflow the SDP take another pass.
#include "support/Half.h"
#include "targets/nvdla/int8/Int8.h"
#include "targets/nvdla/int8/IntegerSdp.h"
#include "targets/nvdla/machine/Stages.h"
#include "targets/nvdla/steps/ConvPlanner.h"
#include "targets/nvdla/steps/Steps.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// Weights stay below this, which leaves room for Winograd's transform to add up to nine of them.
constexpr float kLargestWeight = 0x1p14F;
/// If even the largest is smaller, most would be subnormal and lose digits.
constexpr float kSmallestLargestWeight = 0x1p-9F;

/// Whether the weights of some kernel are all subnormal, yet large enough to show in its result.
bool hasFaintKernel(const Filter &filter) {
  constexpr float kLeastThatShows = 0x1p-32F;
  constexpr int64_t kLanesAtOnce = 8;
  const Connectivity connectivity(filter);
  std::vector<float> weights(filter.tapCount() * kLanesAtOnce);
  for (int64_t k = 0; k < filter.kernelCount(); ++k) {
    const Span lanes = connectivity.lanesOf({k, 1}, 1);
    float largest = 0;
    for (int64_t lane = lanes.begin; lane < lanes.end() && largest < kHalfLeastNormal;
         lane += kLanesAtOnce) {
      filter.gather(k, {lane, kLanesAtOnce}, weights.data());
      largest = std::max(largest, measureWeights(weights).largestMagnitude);
    }
    if (largest > kLeastThatShows && largest < kHalfLeastNormal)
      return true;
  }
  return false;
}

/// Scales each kernel by a power of two, and returns the step that undoes it in fp32.
Step rescale(Filter &filter) {
  Step undo{Step::Kind::Mul};
  std::vector<float> scales;
  filter.forEachKernel([&](int64_t, ArrayRef<float> weights) {
    const float largest = measureWeights(weights).largestMagnitude;
    // The largest stays as large as it may be, which leaves the small ones their digits.
    const int exponent = largest == 0 ? 0 : std::clamp(std::ilogb(largest) - 12, -14, 15);
    scales.push_back(std::ldexp(1.0F, -exponent));
    undo.constants.push_back(std::ldexp(1.0F, exponent));
  });
  filter.scales = std::move(scales);
  return undo;
}

/// No plan packs fewer, since each kernel of a group has weights for all lanes that the group
/// reads.
double leastPackedWeights(const Filter &filter, const Machine &machine) {
  const Connectivity connectivity(filter);
  double pairs = 0;
  for (const Span group : evenSpans(filter.kernelCount(), machine.atomLanes(), machine.atomLanes()))
    pairs += double(group.size * connectivity.lanesOf(group, machine.atomLanes()).size);
  return pairs * double(filter.tapCount());
}

void keepLanes(Layer &layer, Span lanes) {
  Filter &filter = layer.as<Convolution>()->filter;
  filter.lanes = ArrayRef(filter.lanes).slice(lanes.begin, lanes.size).vec();
  layer.input = layer.input.channelPart(lanes);
}

void keepTaps(Layer &layer, Slide Sweep::*axis, Span kept) {
  Convolution &conv = *layer.as<Convolution>();
  const int64_t width = conv.sweep.columns.kernel;
  std::vector<int64_t> taps;
  for (int64_t i = 0; i < conv.filter.tapCount(); ++i) {
    const int64_t position = axis == &Sweep::rows ? i / width : i % width;
    if (position >= kept.begin && position < kept.end())
      taps.push_back(conv.filter.taps[i]);
  }
  conv.filter.taps = std::move(taps);
  Slide &slide = conv.sweep.*axis;
  slide.kernel = kept.size;
  slide.pad -= kept.begin * slide.dilation;
}

class Legalizer {
public:
  Legalizer(Network &network, const Settings &settings)
      : network_(network), settings_(settings), machine_(network.machine) {}

  void add(Layer layer) {
    machine_ = machineOf(layer, machine_);
    network_.currentName = layer.name;
    auto *conv = layer.as<Convolution>();
    if (!conv)
      return addInPasses(std::move(layer));
    weightCount_ += leastPackedWeights(conv->filter, machine_);
    if (weightCount_ > budget::kWeights)
      refuseOverBudget(layer.name, budget::kWeights, "weights for the model, zeros included");
    const WeightStatistics weights = measureWeights(conv->filter.values.data<float>());
    conv->nonZeroShare = weights.nonZeroShare;
    const float largest = weights.largestMagnitude;
    undoScaling_.clear();
    if (!layer.isInt8() &&
        (largest > kLargestWeight || (largest > 0 && largest < kSmallestLargestWeight) ||
         hasFaintKernel(conv->filter)))
      undoScaling_.push_back(rescale(conv->filter));
    addConvolution(std::move(layer));
  }

private:
  [[noreturn]] void refuseSteps(const Layer &layer) const {
    refuse(layer.name, ": the SDP of ", machine_.config.name, " cannot do ", summarize(layer));
  }

  void addInPasses(Layer layer) {
    if (layer.isInt8() && !planIntegerPass(layer, machine_))
      refuseSteps(layer);
    if (layer.isInt8() || assignStages(layer.steps, machine_))
      return network_.layers.push_back(std::move(layer));
    const Steps steps = std::move(layer.steps);
    const Region result = layer.output;
    for (ArrayRef<Step> rest = steps; !rest.empty();) {
      size_t count = 1;
      while (count < rest.size() && assignStages(rest.take_front(count + 1), machine_))
        ++count;
      layer.steps = rest.take_front(count).vec();
      if (!assignStages(layer.steps, machine_))
        refuseSteps(layer);
      rest = rest.drop_front(count);
      layer.output = rest.empty() ? result : network_.addLike(result);
      network_.layers.push_back(std::exchange(layer, {layer.name, layer.output}));
    }
  }

  void addConvolution(Layer layer) {
    Sweep &sweep = layer.as<Convolution>()->sweep;
    sweep = sweep.tidied(layer.input.rows.size, limit::kConvStride);
    if (const std::optional<ConvPlan> plan = planConvolution(layer, settings_)) {
      if (halvesAreFaster(layer, *plan))
        return splitInTwo(std::move(layer), true);
      layer.steps.insert(layer.steps.begin(), undoScaling_.begin(), undoScaling_.end());
      if (layer.isInt8())
        quantizeWeights(layer);
      return addInPasses(std::move(layer));
    }
    const int64_t height = layer.input.rows.size / sweep.images, width = layer.input.columns.size;
    const Reach rows = sweep.rows.reach(height), columns = sweep.columns.reach(width);
    const int64_t pixels = rows.input.size * columns.input.size;
    const bool splitsLanes = shouldSplitLanes(*layer.as<Convolution>());
    // A part of the taps may see nothing but padding, which the hardware cannot do.
    const bool keepsPadding =
        splitsLanes ? hasLegalPadding(sweep.rows, height) && hasLegalPadding(sweep.columns, width)
                    : pixels == rows.paddedSize() * columns.paddedSize();
    if (!keepsPadding || (pixels == 1 && hasStridedPixels(layer.input))) {
      isolateInput(network_, layer, rows, columns);
      return addConvolution(std::move(layer));
    }
    splitInTwo(std::move(layer), splitsLanes);
  }

  /// Kernels that fill much of the buffer leave no room to fetch the next ones meanwhile. The price
  /// of splitting them is one more rounding, which only fp16 can afford.
  bool halvesAreFaster(const Layer &layer, const ConvPlan &plan) const {
    const Convolution &conv = *layer.as<Convolution>();
    const auto lanes = int64_t(conv.filter.lanes.size());
    if (!settings_.uses(Optimization::SplitChannels) || machine_.precision != Precision::Fp16 ||
        4 * plan.weightBanks < machine_.config.bankCount || lanes <= machine_.config.atomicC ||
        !shouldSplitLanes(conv))
      return false;
    Layer half = layer;
    keepLanes(half, {0, roundUp(ceilDiv(lanes, 2), machine_.config.atomicC)});
    half.steps = {Step::perElement(Step::Kind::Add, layer.output)};
    const std::optional<ConvPlan> halfPlan = planConvolution(half, settings_);
    return halfPlan && 2 * halfPlan->cycles < plan.cycles - plan.cycles / 16;
  }

  /// Lanes come first while a group of kernels reads more than one block of them.
  bool shouldSplitLanes(const Convolution &conv) const {
    if (!hasLegalTaps(conv.sweep.rows) || !hasLegalTaps(conv.sweep.columns))
      return false;
    const Connectivity connectivity(conv.filter);
    const int64_t unit = machine_.groupKernels();
    return conv.filter.tapCount() == 1 ||
           llvm::any_of(evenSpans(conv.filter.kernelCount(), unit, unit), [&](Span group) {
             return connectivity.lanesOf(group, machine_.atomLanes()).size >
                    machine_.config.atomicC;
           });
  }

  /// The second half adds the first one's result.
  void splitInTwo(Layer second, bool splitsLanes) {
    Layer first = second;
    const Convolution &conv = *second.as<Convolution>();
    const Sweep sweep = conv.sweep;
    if (splitsLanes) {
      const auto lanes = int64_t(conv.filter.lanes.size()),
                 block = int64_t(machine_.config.atomicC);
      const int64_t half = roundUp(ceilDiv(lanes, 2), lanes > block ? block : machine_.atomLanes());
      assert(half < lanes && "one tap of one atom always fits");
      keepLanes(first, {0, half});
      keepLanes(second, {half, lanes - half});
    } else {
      const bool byRows =
          !hasLegalTaps(sweep.rows) ||
          (hasLegalTaps(sweep.columns) && sweep.rows.extent() >= sweep.columns.extent());
      const auto axis = byRows ? &Sweep::rows : &Sweep::columns;
      const int64_t taps = (sweep.*axis).kernel;
      keepTaps(first, axis, {0, taps / 2});
      keepTaps(second, axis, {taps / 2, taps - taps / 2});
    }
    // The first half takes over the sum so far, so that no part needs more than one addition.
    const bool continuesSum = !second.steps.empty() && second.steps.front().isPerElement();
    first.steps.resize(continuesSum);
    first.output = network_.addLike(second.output);
    if (second.isInt8())
      first.output.feature->grid = gridOfPartialSum(second);
    second.steps.erase(second.steps.begin(), second.steps.begin() + continuesSum);
    second.steps.insert(second.steps.begin(), Step::perElement(Step::Kind::Add, first.output));
    addConvolution(std::move(first));
    addConvolution(std::move(second));
  }

  Network &network_;
  const Settings &settings_;
  /// The network's own, set to the current layer's precision for the features that it gains.
  Machine &machine_;
  /// For each part of the current convolution.
  Steps undoScaling_;
  double weightCount_ = 0;
};

} // namespace

void isolateInput(Network &network, Layer &layer, const Reach &rows, const Reach &columns) {
  Sweep &sweep = layer.as<Convolution>()->sweep;
  if (sweep.images > budget::kLayersPerNode)
    refuseOverBudget(layer.name, budget::kLayersPerNode, "layers for one node");
  const Span channels{0, layer.input.channels.size};
  const int64_t height = rows.paddedSize(), width = columns.paddedSize();
  const Region padded = network.addFeature(channels.size, sweep.images * height, width).whole();
  padded.feature->grid = layer.input.feature->grid;
  auto clear = [&](Span someRows, Span someColumns) {
    if (someRows.size == 0 || someColumns.size == 0)
      return;
    const Region zeros =
        network.addConstant({ElementType::F32, {channels.size, someRows.size, someColumns.size}});
    zeros.feature->grid = padded.feature->grid;
    network.addCopy(layer.name, zeros, padded.part(channels, someRows, someColumns));
  };
  for (int64_t image = 0; image < sweep.images; ++image) {
    const Span middle{image * height + rows.padBefore, rows.input.size};
    const Span inside{columns.padBefore, columns.input.size};
    const Span source{image * layer.input.rows.size / sweep.images + rows.input.begin, middle.size};
    if (middle.size > 0 && inside.size > 0)
      network.addCopy(layer.name, layer.input.part(channels, source, columns.input),
                      padded.part(channels, middle, inside));
    clear({image * height, rows.padBefore}, {0, width});
    clear({middle.end(), rows.padAfter}, {0, width});
    clear(middle, {0, columns.padBefore});
    clear(middle, {inside.end(), columns.padAfter});
  }
  layer.input = padded;
  sweep.rows.pad = sweep.columns.pad = 0;
}

void legalizeLayers(Network &network, const Settings &settings) {
  Legalizer legalizer(network, settings);
  for (Layer &layer : std::exchange(network.layers, {}))
    legalizer.add(std::move(layer));
  network.machine = settings.machine;
}

} // namespace dlac::nvdla::backend
