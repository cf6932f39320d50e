// How much rounding noise in each channel shows in the outputs, followed from the outputs back.
// The first layer that reads the noise sees it as independent from element to element. What comes
// out of that layer is like its signal, and keeps its size relative to it from there on.
#include "analysis/NodeKinds.h"
#include "ir/ops/Reduction.h"
#include "targets/nvdla/legalize/int8/channels/Channels.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

double varianceOf(const Channels &channels, int64_t channel) {
  return std::pow(double(channels.statistics->spread.deviations[channel]), 2);
}

double meanSquareOf(const Value &value) {
  const Measurement *measured = value.measured.get();
  const double size = !measured ? 1 : measured->rms.value_or(measured->extremes.magnitude() / 4);
  return size > 0 ? size * size : 1;
}

using Gains = std::vector<double>;

/// What all of a tensor's variation amounts to in the outputs.
double weighted(const Gains &gains, const Channels &channels) {
  double sum = 0;
  for (int64_t channel = 0; channels.hasSpread() && channel < channels.count; ++channel)
    sum += gains[channel] * varianceOf(channels, channel);
  return sum;
}

class NoiseTracer {
public:
  explicit NoiseTracer(ChannelPlan &plan) : plan_(plan) {}

  void addEvenly(const Value *value, double gain) {
    Gains &gains = signalGainsOf(value);
    for (double &own : gains)
      own += gain / double(gains.size());
    if (Channels *channels = plan_.find(value))
      for (double &own : channels->noiseGains)
        own += gain / double(channels->count);
  }

  void visit(const Node &node) {
    const Channels *y = plan_.find(node.output());
    const Gains after = signalGainsOf(node.output());
    const ChannelRole role = plan_.roles.lookup(&node);
    if (role == ChannelRole::Tabulated) {
      for (const TableActivation &activation : plan_.activations)
        if (activation.result == node.output())
          addAligned(node, *activation.operand, after);
      return;
    }
    for (const Value *operand : node.inputs()) {
      if (!operand || operand->constant())
        continue;
      const Channels *x = plan_.find(operand);
      if (x && role == ChannelRole::Layer)
        addLayer(node, after);
      else if (x && y && x->count == y->count && role != ChannelRole::Fixed)
        addAligned(node, *operand, after);
      else
        addEvenly(operand, std::accumulate(after.begin(), after.end(), 0.0) *
                               meanSquareOf(*node.output()) / meanSquareOf(*operand) /
                               double(activationCount(node)));
    }
  }

private:
  static int64_t activationCount(const Node &node) {
    return llvm::count_if(node.inputs(), [](const Value *x) { return x && !x->constant(); });
  }

  /// One for each channel, or for a value without channels one for all.
  Gains &signalGainsOf(const Value *value) {
    const Channels *channels = plan_.find(value);
    return signalGains_.try_emplace(value, channels ? channels->count : 1).first->second;
  }

  /// With the share that makes the operand's variation amount to as much as the result's.
  void addSignal(const Node &node, const Gains &gains, const Gains &after) {
    const double own = weighted(gains, *plan_.find(node.input()));
    const double wanted = weighted(after, *plan_.find(node.output()));
    for (auto [sum, gain] : llvm::zip(signalGainsOf(node.input()), gains))
      sum += own > 0 && wanted > 0 ? gain * wanted / own : gain;
  }

  void addLayer(const Node &layer, const Gains &after) {
    Channels &x = *plan_.find(layer.input());
    Gains gains(x.count);
    quant::weightShapeOf(layer)->forEach(layer.input(1)->constant()->data<float>().data(),
                                         [&](double weight, int64_t kernel, int64_t channel) {
                                           gains[channel] += weight * weight * after[kernel];
                                         });
    for (auto [sum, gain] : llvm::zip(x.noiseGains, gains))
      sum += gain;
    addSignal(layer, gains, after);
  }

  void addAligned(const Node &node, const Value &operand, const Gains &after) {
    Channels &x = *plan_.find(&operand);
    const Channels &y = *plan_.find(node.output());
    for (int64_t channel = 0; channel < x.count; ++channel) {
      const double slope = squaredSlope(node, operand, x, y, channel);
      x.noiseGains[channel] += y.noiseGains[channel] * slope;
      if (!node.as<ReduceOp>())
        signalGainsOf(&operand)[channel] += after[channel] * slope;
    }
    if (node.as<ReduceOp>())
      addSignal(node, after, after);
  }

  double squaredSlope(const Node &node, const Value &operand, const Channels &x, const Channels &y,
                      int64_t channel) {
    if (const auto *reduce = node.as<ReduceOp>())
      return std::pow(double(product(operand.sizes())) / double(product(node.output()->sizes())),
                      reduce->kind == ReduceKind::Mean  ? -1
                      : reduce->kind == ReduceKind::Sum ? 1
                                                        : 0);
    const bool isFunction = plan_.roles.lookup(&node) == ChannelRole::Tabulated ||
                            node.as<LayerNormOp>() ||
                            (isElementwise(node) && activationCount(node) == 1);
    if (isFunction && x.hasSpread() && y.hasSpread() && varianceOf(x, channel) > 0)
      return varianceOf(y, channel) / varianceOf(x, channel);
    const Channels *other = applies(node, BinaryFn::Mul)
                                ? plan_.find(node.input(node.input(0) == &operand ? 1 : 0))
                                : nullptr;
    return other && other->hasSpread() && other->count == x.count
               ? varianceOf(*other, channel) + std::pow(other->statistics->channelMeans[channel], 2)
               : 1;
  }

  ChannelPlan &plan_;
  /// As Channels::noiseGains, for an error that has been through a layer.
  llvm::DenseMap<const Value *, Gains> signalGains_;
};

} // namespace

void estimateNoiseGains(const Graph &graph, ChannelPlan &plan) {
  for (auto &[value, channels] : plan.tensors)
    channels.noiseGains.assign(channels.count, 0);
  NoiseTracer tracer(plan);
  for (const GraphOutput &output : graph.outputs())
    tracer.addEvenly(output.value,
                     1 / meanSquareOf(*output.value) / double(graph.outputs().size()));
  for (const Node &node : llvm::reverse(graph.nodes()))
    tracer.visit(node);
  // In a large map, flat regions round alike at every pixel, and no later average removes that.
  for (auto &[value, channels] : plan.tensors) {
    constexpr double kSmallSide = 20, kMostCoherence = 6;
    const double side = std::sqrt(double(product(value->sizes())) / double(channels.count));
    for (double &gain : channels.noiseGains)
      gain *= std::clamp(side / kSmallSide, 1.0, kMostCoherence);
  }
}

} // namespace dlac::nvdla::backend
