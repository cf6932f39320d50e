// Rewrites layers that no tiling can make fit: padding goes into memory, a kernel that is too large
// becomes a sum of parts, and steps that overflow the SDP take another pass.
#include "support/Half.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/ir/sdp/Stages.h"
#include "targets/nvdla/passes/Int8.h"
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/ConvPlanner.h"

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
SdpStep rescale(Filter &filter) {
  SdpStep undo{SdpStep::Kind::Mul};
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
double leastPackedWeights(const Filter &filter, const Hardware &hardware) {
  const Connectivity connectivity(filter);
  double pairs = 0;
  for (const Span group :
       evenSpans(filter.kernelCount(), hardware.atomLanes(), hardware.atomLanes()))
    pairs += double(group.size * connectivity.lanesOf(group, hardware.atomLanes()).size);
  return pairs * double(filter.tapCount());
}

void keepLanes(Layer &layer, Span lanes) {
  Filter &filter = layer.as<Convolution>()->filter;
  filter.lanes = ArrayRef(filter.lanes).slice(lanes.begin, lanes.size).vec();
  layer.input = layer.input.channelSlice(lanes);
}

void keepTaps(Layer &layer, WindowAxis Window2d::*axis, Span kept) {
  Convolution &conv = *layer.as<Convolution>();
  const int64_t width = conv.window2d.columns.kernel;
  std::vector<int64_t> taps;
  for (int64_t i = 0; i < conv.filter.tapCount(); ++i) {
    const int64_t position = axis == &Window2d::rows ? i / width : i % width;
    if (position >= kept.begin && position < kept.end())
      taps.push_back(conv.filter.taps[i]);
  }
  conv.filter.taps = std::move(taps);
  WindowAxis &windowAxis = conv.window2d.*axis;
  windowAxis.kernel = kept.size;
  windowAxis.pad -= kept.begin * windowAxis.dilation;
}

/// Copies just what a convolution reads, padding included, to a feature that it then reads instead.
/// The copies are appended to the network's layers.
void isolateInput(Network &network, Layer &layer, const ReceptiveField &rows,
                  const ReceptiveField &columns) {
  Window2d &window2d = layer.as<Convolution>()->window2d;
  if (window2d.images > budget::kLayersPerNode)
    refuseOverBudget(layer.name, budget::kLayersPerNode, "layers for one node");
  const Span channels{0, layer.input.channels.size};
  const int64_t height = rows.paddedSize(), width = columns.paddedSize();
  const Box padded = network.addFeature(channels.size, window2d.images * height, width).whole();
  padded.feature->quantParams = layer.input.feature->quantParams;
  auto clear = [&](Span someRows, Span someColumns) {
    if (someRows.size == 0 || someColumns.size == 0)
      return;
    const Box zeros = network.addConstant({ElementType::F32, {1, 1, 1}}, channels.size,
                                          someRows.size, someColumns.size);
    zeros.feature->quantParams = padded.feature->quantParams;
    network.addCopy(layer.name, zeros, padded.slice(channels, someRows, someColumns));
  };
  for (int64_t image = 0; image < window2d.images; ++image) {
    const Span middle{image * height + rows.padBefore, rows.input.size};
    const Span inside{columns.padBefore, columns.input.size};
    const Span source{image * layer.input.rows.size / window2d.images + rows.input.begin,
                      middle.size};
    if (middle.size > 0 && inside.size > 0)
      network.addCopy(layer.name, layer.input.slice(channels, source, columns.input),
                      padded.slice(channels, middle, inside));
    clear({image * height, rows.padBefore}, {0, width});
    clear({middle.end(), rows.padAfter}, {0, width});
    clear(middle, {0, columns.padBefore});
    clear(middle, {inside.end(), columns.padAfter});
  }
  layer.input = padded;
  window2d.rows.pad = window2d.columns.pad = 0;
}

class Legalizer {
public:
  Legalizer(Network &network, const Settings &settings)
      : network_(network), settings_(settings), hardware_(network.hardware) {}

  void add(Layer layer) {
    hardware_ = hardwareOf(layer, hardware_);
    network_.currentName = layer.name;
    auto *conv = layer.as<Convolution>();
    if (!conv)
      return addInPasses(std::move(layer));
    if (conv->computedWeights)
      return addProduct(std::move(layer));
    weightCount_ += leastPackedWeights(conv->filter, hardware_);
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
    refuse(layer.name, ": the SDP of ", hardware_.config.name, " cannot do ", summarize(layer),
           hardware_.config.hasSdpX1 && hardware_.config.hasSdpX2
               ? ""
               : "; that takes both of its stages BS and BN (sdp_x1 and sdp_x2), or the CPU: "
                 "--fallback c for a Softmax, and --target c for all");
  }

  void addInPasses(Layer layer) {
    if (layer.isInt8() && !planIntegerPass(layer, hardware_))
      refuseSteps(layer);
    if (layer.isInt8() || assignStages(layer.steps, hardware_))
      return network_.layers.push_back(std::move(layer));
    const SdpSteps steps = std::move(layer.steps);
    const Box result = layer.output;
    for (ArrayRef<SdpStep> rest = steps; !rest.empty();) {
      size_t count = 1;
      while (count < rest.size() && assignStages(rest.take_front(count + 1), hardware_))
        ++count;
      layer.steps = rest.take_front(count).vec();
      if (!assignStages(layer.steps, hardware_))
        refuseSteps(layer);
      rest = rest.drop_front(count);
      layer.output = rest.empty() ? result : network_.addLike(result);
      network_.layers.push_back(std::exchange(layer, {layer.name, layer.output}));
    }
  }

  /// Its weights are packed already, so it cannot be split.
  void addProduct(Layer layer) {
    if (!planConvolution(layerOfImage(layer, 0), settings_))
      refuse(layer.name, ": with computed weights it does not fit the convolution buffer of ",
             hardware_.config.name, "; use --target c");
    if (layer.isInt8())
      quantizeWeights(layer);
    addInPasses(std::move(layer));
  }

  void addConvolution(Layer layer) {
    Window2d &window2d = layer.as<Convolution>()->window2d;
    window2d = window2d.tidied(layer.input.rows.size, limit::kConvStride);
    if (const std::optional<ConvPlan> plan = planConvolution(layer, settings_)) {
      if (halvesAreFaster(layer, *plan))
        return splitInTwo(std::move(layer), true);
      padRowsIfFaster(layer, *plan);
      layer.steps.insert(layer.steps.begin(), undoScaling_.begin(), undoScaling_.end());
      if (layer.isInt8())
        quantizeWeights(layer);
      return addInPasses(std::move(layer));
    }
    const int64_t height = layer.input.rows.size / window2d.images,
                  width = layer.input.columns.size;
    const ReceptiveField rows = window2d.rows.receptiveField(height),
                         columns = window2d.columns.receptiveField(width);
    const int64_t pixels = rows.input.size * columns.input.size;
    const bool splitsLanes = shouldSplitLanes(*layer.as<Convolution>());
    // A part of the taps may see nothing but padding, which the hardware cannot do.
    const bool keepsPadding = splitsLanes ? hasLegalPadding(window2d.rows, height) &&
                                                hasLegalPadding(window2d.columns, width)
                                          : pixels == rows.paddedSize() * columns.paddedSize();
    if (!keepsPadding || (pixels == 1 && hasStridedPixels(layer.input))) {
      isolateInput(network_, layer, rows, columns);
      return addConvolution(std::move(layer));
    }
    splitInTwo(std::move(layer), splitsLanes);
  }

  /// Rows can be stacked only if their padding is in memory. The layer before can usually write
  /// between it, which spares the copy.
  void padRowsIfFaster(Layer &layer, const ConvPlan &plan) {
    Window2d &window2d = layer.as<Convolution>()->window2d;
    const ReceptiveField rows = window2d.rows.receptiveField(layer.input.rows.size);
    if (window2d.images > 1 || rows.paddedSize() == rows.input.size ||
        !mayStackRows(layer, settings_) ||
        (settings_.uses(Optimization::Winograd) && planWinograd(layer, settings_)))
      return;
    Feature padded{.channels = layer.input.channels.size,
                   .height = rows.paddedSize(),
                   .width = layer.input.columns.size,
                   .precision = hardware_.precision};
    Layer trial = layer;
    trial.input = padded.whole();
    trial.as<Convolution>()->window2d.rows.pad = 0;
    const std::optional<ConvPlan> stacked = planConvolution(trial, settings_);
    const bool staysInPlace = settings_.uses(Optimization::InPlace) && layer.input.isWhole() &&
                              rows.input.size == layer.input.rows.size &&
                              layer.input.feature->role == Role::Scratch;
    const int64_t atoms = hardware_.surfaces(padded.channels) * padded.width *
                          (padded.height - (staysInPlace ? rows.input.size : 0));
    const Layer copy{layer.name, trial.input, trial.input};
    const int64_t copying =
        CostModel(copy, hardware_, false).streamCycles(atoms, atoms, 3) + CostModel::burden(3);
    if (!stacked || stacked->mode != ConvPlan::Mode::StackedRows ||
        stacked->cycles + copying > plan.cycles / 8 * 7)
      return;
    const int64_t columnPad = window2d.columns.pad;
    isolateInput(network_, layer, rows, {{0, padded.width}});
    window2d.columns.pad = columnPad;
  }

  /// Kernels that fill much of the buffer leave no room to fetch the next ones meanwhile. The price
  /// of splitting them is one more rounding, which only fp16 can afford.
  bool halvesAreFaster(const Layer &layer, const ConvPlan &plan) const {
    const Convolution &conv = *layer.as<Convolution>();
    const auto lanes = int64_t(conv.filter.lanes.size());
    if (!settings_.uses(Optimization::SplitChannels) || hardware_.precision != Precision::Fp16 ||
        4 * plan.weightBanks < hardware_.config.bankCount || lanes <= hardware_.config.atomicC ||
        !shouldSplitLanes(conv))
      return false;
    Layer half = layer;
    keepLanes(half, {0, roundUp(ceilDiv(lanes, 2), hardware_.config.atomicC)});
    half.steps = {SdpStep::perElement(SdpStep::Kind::Add, layer.output)};
    const std::optional<ConvPlan> halfPlan = planConvolution(half, settings_);
    return halfPlan && 2 * halfPlan->cycles < plan.cycles - plan.cycles / 32;
  }

  /// Lanes come first while a group of kernels reads more than one block of them.
  bool shouldSplitLanes(const Convolution &conv) const {
    if (!hasLegalTaps(conv.window2d.rows) || !hasLegalTaps(conv.window2d.columns))
      return false;
    const Connectivity connectivity(conv.filter);
    const int64_t unit = hardware_.groupKernels();
    return conv.filter.tapCount() == 1 ||
           llvm::any_of(evenSpans(conv.filter.kernelCount(), unit, unit), [&](Span group) {
             return connectivity.lanesOf(group, hardware_.atomLanes()).size >
                    hardware_.config.atomicC;
           });
  }

  /// The second half adds the first one's result.
  void splitInTwo(Layer second, bool splitsLanes) {
    // A partial sum gets its range from the result's, with no more than a bias between them.
    if (second.isInt8() && llvm::any_of(second.steps, [](const SdpStep &step) {
          return step.kind != SdpStep::Kind::Add;
        }))
      refuse(second.name, ": one of its sums does not fit the convolution buffer of ",
             hardware_.config.name, "; use --target c");
    Layer first = second;
    const Convolution &conv = *second.as<Convolution>();
    const Window2d window2d = conv.window2d;
    if (splitsLanes) {
      const auto lanes = int64_t(conv.filter.lanes.size()),
                 block = int64_t(hardware_.config.atomicC);
      const int64_t half =
          roundUp(ceilDiv(lanes, 2), lanes > block ? block : hardware_.atomLanes());
      assert(half < lanes && "one tap of one atom always fits");
      keepLanes(first, {0, half});
      keepLanes(second, {half, lanes - half});
    } else {
      const bool byRows =
          !hasLegalTaps(window2d.rows) ||
          (hasLegalTaps(window2d.columns) && window2d.rows.extent() >= window2d.columns.extent());
      const auto axis = byRows ? &Window2d::rows : &Window2d::columns;
      const int64_t taps = (window2d.*axis).kernel;
      keepTaps(first, axis, {0, taps / 2});
      keepTaps(second, axis, {taps / 2, taps - taps / 2});
    }
    // The first half takes over the sum so far, so that no part needs more than one addition.
    const bool continuesSum = !second.steps.empty() && second.steps.front().isPerElement();
    first.steps.resize(continuesSum);
    first.output = network_.addLike(second.output);
    if (second.isInt8())
      first.output.feature->quantParams = quantParamsOfPartialSum(second);
    second.steps.erase(second.steps.begin(), second.steps.begin() + continuesSum);
    second.steps.insert(second.steps.begin(),
                        SdpStep::perElement(SdpStep::Kind::Add, first.output));
    addConvolution(std::move(first));
    addConvolution(std::move(second));
  }

  Network &network_;
  const Settings &settings_;
  /// The network's own, set to the current layer's precision for the features that it gains.
  Hardware &hardware_;
  /// For each part of the current convolution.
  SdpSteps undoScaling_;
  double weightCount_ = 0;
};

} // namespace

void legalizeLayers(Network &network, const Settings &settings) {
  Legalizer legalizer(network, settings);
  for (Layer &layer : std::exchange(network.layers, {}))
    legalizer.add(std::move(layer));
  network.hardware = settings.hardware;
}

} // namespace dlac::nvdla::backend
