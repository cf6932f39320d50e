// How far each channel can be magnified. A channel's extremes are known far less surely than its
// tensor's, and a clipped value costs far more than a coarse step, so each keeps some headroom.
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "quant/Parts.h"
#include "targets/nvdla/legalize/int8/ResidualStream.h"
#include "targets/nvdla/legalize/int8/channels/Channels.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr double kLargestMagnification = 32, kMostHeadroom = 4;

bool isGlobalMean(const Value &value, const Channels &channels) {
  const auto *reduce = value.producedBy<ReduceOp>();
  return reduce && reduce->kind == ReduceKind::Mean &&
         product(value.sizes()) == value.size(0) * channels.count;
}

Interval widened(const Channels &channels, int64_t channel, double headroom) {
  const quant::TensorStatistics &tensor = *channels.statistics;
  const double mean = tensor.channelMeans[channel], magnitude = tensor.channelMagnitudes[channel];
  const Interval seen = channels.hasSpread()
                            ? Interval{tensor.spread.least[channel], tensor.spread.most[channel]}
                            : Interval{tensor.range.least < 0 ? -magnitude : 0, magnitude};
  return hull(seen, {mean - headroom * (mean - seen.least), mean + headroom * (seen.most - mean)});
}

/// A mean or a gated product is far smaller than its operand, and a branch than its residual sum.
/// It takes the range that the other's factors lead to, since holding those back would cost more.
bool follows(const Value &value, const Channels &channels) {
  const auto *binary = value.producedBy<BinaryOp>();
  return isGlobalMean(value, channels) || (value.soleUser() && residualSumOf(*value.soleUser())) ||
         (binary && binary->fn == BinaryFn::Mul && value.producer()->input(0)->measured &&
          value.producer()->input(1)->measured &&
          value.producer()->input(0)->type() != value.producer()->input(1)->type());
}

/// Magnifying a channel shrinks the weights that read it beside the others of their kernel, so they
/// lose the digits that it gains. A depthwise kernel has no others.
bool isReadByWholeKernels(const Value &value) {
  return llvm::any_of(value.users(), [](const Node *user) {
    const std::optional<quant::WeightShape> shape = quant::weightShapeOf(*user);
    return shape && shape->groupChannels > 1;
  });
}

/// The largest factor that keeps it within the range, whose shorter side may grow a little.
double roomFor(Interval wanted, Interval range) {
  const double least = range.magnitude() / 4;
  return std::min(wanted.most > 0 ? std::max(range.most, least) / wanted.most : INFINITY,
                  wanted.least < 0 ? std::min(range.least, -least) / wanted.least : INFINITY);
}

} // namespace

double headroomOf(const Value &value, const Channels &channels, int64_t sampleCount) {
  // Fitted to how far trained networks go on photographs of other things than the samples.
  const double seen =
      double(std::max<int64_t>(sampleCount, 1) * product(value.sizes())) / double(channels.count);
  return std::min(1 + 100 / std::sqrt(seen), kMostHeadroom);
}

void estimateRanges(ChannelPlan &plan, int64_t sampleCount) {
  for (auto &[value, channels] : plan.tensors) {
    if (!channels.isMeasured())
      continue;
    // Before a ReLU, even a channel that never fired shows how far it may go.
    const Node *node = value->producer();
    const std::optional<Interval> bounds = node ? quant::clampOf(*node) : std::nullopt;
    const Channels *before = bounds ? plan.find(node->input()) : nullptr;
    if (before && (!before->hasSpread() || before->axis != channels.axis))
      before = nullptr;
    const bool isMean = isGlobalMean(*value, channels) && channels.hasSpread();
    const double headroom =
        isMean ? std::min(1 + 4 / std::sqrt(double(std::max<int64_t>(sampleCount, 1))), 2.0)
        : follows(*value, channels) || isNormalizedNext(*value)
            ? 1.5
            : headroomOf(*value, channels, sampleCount);
    Interval &range = channels.statistics->range;
    // A norm's outliers decide its variance, and the other channels get their own steps anyway.
    if (channels.hasSpread() &&
        (isNormalizedNext(*value) || (value->soleUser() && residualSumOf(*value->soleUser()))))
      range = hull(range, {std::ranges::min(channels.statistics->spread.least),
                           std::ranges::max(channels.statistics->spread.most)});
    for (int64_t channel = 0; channel < channels.count; ++channel) {
      Interval wanted = widened(before ? *before : channels, channel, headroom);
      if (before)
        wanted.most = std::max<double>(wanted.most, (before->statistics->spread.most[channel] -
                                                     before->statistics->channelMeans[channel]) /
                                                        2);
      // A mean has only one number for each sample, so its whole range needs headroom.
      if (isMean && !quant::leadsToOutput(*value, quant::keepsPartsApart))
        range.most = std::max(range.most, wanted.most);
      channels.wanted.push_back(wanted);
    }
  }
}

void chooseFactors(ChannelPlan &plan) {
  constexpr double kShareOfOctaves = 0.7;
  plan.factorTies.compress();
  std::vector<double> factors(plan.factorTies.getNumClasses(), INFINITY);
  factors[ChannelPlan::kFixed] = 1;
  for (const auto &[value, channels] : plan.tensors) {
    if (channels.wanted.empty() || !isRoundedAnew(*value) || follows(*value, channels))
      continue;
    const Interval range = channels.statistics->range;
    const bool sparesWeights = isReadByWholeKernels(*value);
    for (int64_t channel = 0; channel < channels.count; ++channel) {
      double room = roomFor(clamped(channels.wanted[channel], range), range);
      if (sparesWeights)
        room =
            std::min(room, std::pow(roomFor(clamped(widened(channels, channel, 1), range), range),
                                    kShareOfOctaves));
      double &factor = factors[plan.factorTies[channels.firstId + channel]];
      factor = std::min({factor, room, kLargestMagnification});
    }
  }
  // A norm takes one mean off all channels, which the finest of them must have room for.
  for (const auto &[value, channels] : plan.tensors) {
    if (llvm::none_of(value->users(), [](const Node *user) { return user->as<LayerNormOp>(); }))
      continue;
    std::vector<double> own;
    for (int64_t channel = 0; channel < channels.count; ++channel)
      own.push_back(factors[plan.factorTies[channels.firstId + channel]]);
    llvm::sort(own);
    for (int64_t channel = 0; channel < channels.count; ++channel) {
      double &factor = factors[plan.factorTies[channels.firstId + channel]];
      factor = std::min(factor, own[own.size() / 2]);
    }
  }
  // In quarters of an octave, so that a tensor with little to gain stays as it is.
  for (double &factor : factors)
    factor =
        std::isfinite(factor) && factor > 1 ? std::exp2(std::floor(4 * std::log2(factor)) / 4) : 1;
  for (auto &[value, channels] : plan.tensors)
    for (int64_t channel = 0; channels.offsets.empty() && channel < channels.count; ++channel)
      channels.factors[channel] = factors[plan.factorTies[channels.firstId + channel]];
}

} // namespace dlac::nvdla::backend
