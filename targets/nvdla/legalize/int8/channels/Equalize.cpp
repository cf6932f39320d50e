// Writes a plan into the graph: its constants, its activations and its statistics.
#include "targets/nvdla/legalize/int8/channels/Equalize.h"

#include "analysis/NodeKinds.h"
#include "ir/Builder.h"
#include "ir/ops/Movement.h"
#include "quant/Parts.h"
#include "quant/loops/UnrollLoops.h"
#include "targets/nvdla/legalize/int8/ResidualStream.h"
#include "targets/nvdla/legalize/int8/channels/Channels.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool changes(const Channels *channels) {
  return channels && (channels->isScaled() || channels->isReordered());
}

/// A constant in the new order along one of its axes. `map(number, channel)` gives each element.
Tensor mappedAlong(const Tensor &constant, int64_t axis, const Channels &channels,
                   llvm::function_ref<double(double, int64_t)> map) {
  Ints sizes = constant.sizes();
  sizes[axis] = channels.count;
  const Tensor from = constant.asFloats().broadcast(sizes);
  Tensor to(ElementType::F32, sizes);
  const int64_t run = rowMajorStrides(sizes)[axis];
  for (int64_t index = 0; index < to.elementCount(); ++index) {
    const int64_t position = index / run % channels.count, channel = channels.order[position];
    to.mutableData<float>()[index] =
        float(map(from.data<float>()[index + (channel - position) * run], channel));
  }
  return to.convertedTo(constant.element());
}

/// The model's number as a channel now holds it.
double held(const Channels &channels, double number, int64_t channel) {
  return (number - (channels.offsets.empty() ? 0 : channels.offsets[channel])) *
         channels.factors[channel];
}

Tensor equalizedWeights(const Node &layer, const Channels *x, const Channels &y) {
  const quant::WeightShape shape = *quant::weightShapeOf(layer);
  const Tensor &weights = *layer.input(1)->constant();
  Tensor result(weights.type());
  float *to = result.mutableData<float>().data();
  for (int64_t position = 0; position < shape.kernels; ++position) {
    const int64_t kernel = y.order[position], first = shape.firstChannel(kernel);
    for (int64_t index = 0; index < shape.groupChannels; ++index) {
      const int64_t channel = x && shape.groups == 1 ? x->order[index] : index;
      const auto factor = float(y.factors[kernel] / (x ? x->factors[first + channel] : 1));
      const float *from =
          weights.data<float>().data() + kernel * shape.kernelStep + channel * shape.channelStep;
      for (int64_t tap = 0; tap < shape.taps; ++tap)
        to[position * shape.kernelStep + index * shape.channelStep + tap] = from[tap] * factor;
    }
  }
  return result;
}

/// The channels' statistics as they are now. The range is still the old one.
quant::TensorStatistics equalizedStatistics(const Channels &channels) {
  const quant::TensorStatistics &old = *channels.statistics;
  quant::TensorStatistics tensor{old.name, old.range};
  tensor.spread.neighbours = old.spread.neighbours;
  double squares = 0;
  for (const int64_t channel : channels.order) {
    const double factor = channels.factors[channel];
    squares += factor * factor;
    if (!channels.isMeasured())
      continue;
    tensor.channelMeans.push_back(float(held(channels, old.channelMeans[channel], channel)));
    tensor.channelMagnitudes.push_back(float(old.channelMagnitudes[channel] * factor));
    if (!channels.hasSpread())
      continue;
    tensor.spread.least.push_back(float(held(channels, old.spread.least[channel], channel)));
    tensor.spread.most.push_back(float(held(channels, old.spread.most[channel], channel)));
    tensor.spread.deviations.push_back(float(old.spread.deviations[channel] * factor));
    if (!old.spread.loadings.empty())
      llvm::append_range(tensor.spread.loadings,
                         ArrayRef<int8_t>(old.spread.loadings)
                             .slice(channel * quant::kComponents, quant::kComponents));
  }
  tensor.magnification = std::sqrt(squares / double(channels.count));
  return tensor;
}

Measurement measurementOf(const quant::TensorStatistics &tensor, const Measurement &old) {
  Measurement measured{old.extremes, old.rms, old.heldNan, old.heldInfinity, old.needsFp32};
  const quant::ChannelSpread &spread = tensor.spread;
  if (spread.least.empty())
    return measured;
  measured.extremes =
      hull(tensor.range, {std::ranges::min(spread.least), std::ranges::max(spread.most)});
  double squares = 0;
  for (const auto [mean, deviation] : llvm::zip(tensor.channelMeans, spread.deviations))
    squares += double(mean) * mean + double(deviation) * deviation;
  measured.rms = std::sqrt(squares / double(spread.least.size()));
  return measured;
}

class PlanWriter {
public:
  PlanWriter(Graph &graph, ChannelPlan &plan, quant::StatisticsByValue &statistics)
      : graph_(graph), plan_(plan), statistics_(statistics) {}

  void rewriteConstants(Node &node) {
    const Channels *x = plan_.find(node.input()), *y = plan_.find(node.output());
    if (!changes(x) && !changes(y))
      return;
    const auto asHeld = [&](double number, int64_t channel) { return held(*y, number, channel); };
    switch (plan_.roles.lookup(&node)) {
    case ChannelRole::Layer:
      graph_.setOperand(node, 1, graph_.addConstant(equalizedWeights(node, x, *y)));
      return mapConstant(node, 2, 0, asHeld);
    case ChannelRole::Normalizes:
      mapConstant(node, 1, 0, asHeld);
      mapConstant(node, 2, 0, asHeld);
      return changes(x) ? restoreUnits(node, *x) : void();
    case ChannelRole::Scales:
      x = x ? x : plan_.find(node.input(1));
      return mapConstant(node, node.input(0)->constant() ? 0 : 1, y->axis,
                         [&](double number, int64_t channel) {
                           return number * y->factors[channel] / x->factors[channel];
                         });
    case ChannelRole::Passes:
      return rewriteOperands(node, *y);
    default:
      return;
    }
  }

  bool hasChanged() const { return !changed_.empty(); }

  void rewriteStatistics(Value &value) {
    Channels *channels = plan_.find(&value);
    if (!channels)
      return;
    const Interval before = statistics_.count(&value) ? statistics_[&value].range : Interval{};
    if (channels->statistics) {
      const Interval range = rangeOf(value, *channels);
      quant::TensorStatistics &tensor = statistics_[&value] = equalizedStatistics(*channels);
      tensor.range = range;
      if (range.least < range.most)
        tensor.magnification *=
            std::max((before.most - before.least) / (range.most - range.least), 1.0);
      tensor.outputError = outputErrorOf(value, *channels, range);
      if (changes(channels) && value.measured)
        value.measured = std::make_shared<Measurement>(measurementOf(tensor, *value.measured));
    }
    const Interval after = channels->statistics ? statistics_[&value].range : before;
    const bool isCutOff = after.least > before.least || after.most < before.most;
    if (changes(channels) || isCutOff)
      rename(value, *channels);
    if (changes(channels) || before != after)
      changed_.insert(&value);
  }

  /// Gives each run its own copy of the chain, between its own units.
  void splitActivation(const TableActivation &activation) {
    const Channels &x = *plan_.find(activation.operand), &y = *plan_.find(activation.result);
    Node &last = *activation.result->producer();
    Builder builder(last);
    const auto apply = [&](BinaryFn fn, Value *operand, double number) {
      return builder.binary(fn, operand, builder.scalar(ElementType::F32, number));
    };
    const quant::TensorStatistics whole = statistics_[activation.result];
    const quant::TensorStatistics operand{.range = statistics_[activation.operand].range,
                                          .outputError =
                                              statistics_[activation.operand].outputError};
    std::vector<Value *> parts;
    int64_t start = 0;
    for (const int64_t size : activation.runs) {
      const int64_t channel = x.order[start];
      Value *run =
          builder.slice(activation.operand, x.axis, std::exchange(start, start + size), size);
      statistics_.try_emplace(run, operand);
      llvm::DenseMap<const Value *, Value *> copies;
      copies[activation.operand] = apply(
          BinaryFn::Add, apply(BinaryFn::Mul, run, 1 / x.factors[channel]), x.offsets[channel]);
      for (const Node *node : activation.chain.nodes) {
        SmallVector<Value *, 2> operands;
        for (Value *operand : node->inputs())
          operands.push_back(operand->constant() ? operand : copies.lookup(operand));
        copies[node->output()] = builder.add(node->op(), operands);
      }
      parts.push_back(apply(BinaryFn::Mul, copies.lookup(activation.result), y.factors[channel]));
      statistics_[parts.back()] = {.range = whole.range,
                                   .magnification =
                                       std::max(y.factors[channel], whole.magnification),
                                   .outputError = whole.outputError};
    }
    Value *result = builder.concat(parts, x.axis);
    graph_.replaceUses(activation.result, result);
    for (const Node *node : activation.chain.nodes)
      statistics_.erase(node->output());
    statistics_[result] = whole;
  }

private:
  void mapConstant(Node &node, size_t operand, int64_t axis,
                   llvm::function_ref<double(double, int64_t)> map) {
    if (const Value *constant = node.input(operand))
      graph_.setOperand(node, operand,
                        graph_.addConstant(mappedAlong(*constant->constant(), axis,
                                                       *plan_.find(node.output()), map)));
  }

  /// A term takes the result's factors. A divisor or a slope only takes its order.
  void rewriteOperands(Node &node, const Channels &y) {
    if (!node.as<BinaryOp>() && !node.as<ConcatOp>())
      return;
    const bool isTerm = !applies(node, BinaryFn::Mul) && !applies(node, BinaryFn::Div) &&
                        !applies(node, BinaryFn::PRelu);
    for (size_t index = 0; index < node.inputs().size(); ++index)
      if (node.input(index)->constant() && node.input(index)->size(y.axis) == y.count)
        mapConstant(node, index, y.axis, [&](double number, int64_t channel) {
          return isTerm ? held(y, number, channel) : number;
        });
  }

  /// A norm mixes its channels, so it reads them in the model's units.
  void restoreUnits(Node &norm, const Channels &x) {
    Builder builder(norm);
    const Tensor units =
        mappedAlong(Tensor::ofFloats({1}, {1.0F}), 0, x,
                    [&](double, int64_t channel) { return 1 / x.factors[channel]; });
    Value *real = builder.binary(BinaryFn::Mul, norm.input(), builder.constant(units));
    real->measured = norm.input()->measured;
    statistics_[real] = *x.statistics;
    graph_.setOperand(norm, 0, real);
  }

  Interval rangeOf(const Value &value, const Channels &channels) {
    const Node *node = value.producer(), *user = value.soleUser();
    Interval range = channels.statistics->range;
    if (node && quant::onlySelects(*node) && statistics_.count(node->input()) &&
        (changes(&channels) || changed_.contains(node->input())))
      return statistics_[node->input()].range;
    if (!channels.isScaled() || !channels.offsets.empty())
      return range;
    // Below the clamp that follows, nothing is lost by saturating.
    if (user && quant::clampOf(*user) && plan_.find(user->output())->statistics)
      return hull(range, rangeOf(*user->output(), *plan_.find(user->output())));
    for (const auto [wanted, factor] : llvm::zip(channels.wanted, channels.factors))
      range = hull(range, clamped(wanted, channels.statistics->range) * factor);
    return range;
  }

  /// Near an output, an error may count beside a small part of it, which the gains do not show.
  std::optional<double> outputErrorOf(const Value &value, const Channels &channels,
                                      Interval range) const {
    const auto isUnforeseen = [&](const Node *user) {
      return plan_.roles.lookup(user) == ChannelRole::Fixed ||
             quant::leadsToOutput(*user->output(), quant::keepsPartsApart);
    };
    if (!channels.hasSpread() || value.isGraphOutput() || llvm::any_of(value.users(), isUnforeseen))
      return std::nullopt;
    double gains = 0;
    for (const auto [gain, factor] : llvm::zip(channels.noiseGains, channels.factors))
      gains += gain / (factor * factor);
    return std::sqrt(gains * noiseOfRange(range));
  }

  static void rename(Value &value, const Channels &channels) {
    Original original{std::exchange(value.name, {}), channels.axis,
                      std::vector<int64_t>(channels.count), channels.factors};
    for (int64_t position = 0; position < channels.count; ++position)
      original.positions[channels.order[position]] = position;
    // What may saturate on purpose cannot be compared with the model's tensor.
    const bool saturates = !changes(&channels) || !channels.offsets.empty() ||
                           (value.soleUser() && quant::clampOf(*value.soleUser()));
    if (saturates || !value.measured || original.name.empty() || quant::isOnlyKey(original.name))
      return;
    Measurement measured = *value.measured;
    measured.original = std::move(original);
    value.measured = std::make_shared<Measurement>(std::move(measured));
  }

  Graph &graph_;
  ChannelPlan &plan_;
  quant::StatisticsByValue &statistics_;
  llvm::DenseSet<const Value *> changed_;
};

ChannelPlan planChannels(Graph &graph, const quant::StatisticsByValue &statistics,
                         int64_t sampleCount, const Settings &settings) {
  ChannelPlan plan = tieChannels(graph, statistics, settings);
  estimateRanges(plan, sampleCount);
  estimateNoiseGains(graph, plan);
  planTables(graph, plan, sampleCount, settings.hardware);
  return plan;
}

/// A product with ones lets a sum have other factors than this term.
void untieTerm(Node &sum, size_t index, int64_t axis, quant::StatisticsByValue &statistics) {
  Value *x = sum.input(index);
  Builder builder(sum);
  Ints sizes(x->rank(), 1);
  sizes[axis] = x->size(axis);
  Value *term = builder.binary(
      BinaryFn::Mul, x, builder.constant(Tensor::filled({ElementType::F32, toShape(sizes)}, 1)));
  term->measured = x->measured;
  statistics.try_emplace(term, statistics.lookup(x));
  builder.graph().setOperand(sum, index, term);
}

/// In a transformer's residual stream, the outliers move from channel to channel. So each sum gets
/// factors of its own, if its stream has any.
void untieResidualSums(Graph &graph, quant::StatisticsByValue &statistics) {
  constexpr float kLeastOutlier = 2;
  for (Node &node : graph.nodes()) {
    const std::optional<ResidualSum> sum = residualSumOf(node);
    if (!sum || sum->units || node.output()->element() != ElementType::F32)
      continue;
    std::vector<float> sizes = statistics.lookup(node.output()).channelMagnitudes;
    llvm::sort(sizes);
    if (!sizes.empty() && sizes.back() > kLeastOutlier * sizes[sizes.size() / 2])
      untieTerm(node, 1 - sum->branch, node.output()->rank() - 1, statistics);
  }
}

/// A residual sum would hold the activation's factors down to its own, so it is untied, for one
/// more pass. Says whether there was such a sum.
bool freeFromSums(const TableActivation &activation, ChannelPlan &plan,
                  quant::StatisticsByValue &statistics) {
  const Channels &y = *plan.find(activation.result);
  bool isFreed = false;
  for (Node *user : llvm::to_vector(activation.result->users())) {
    if (!applies(*user, BinaryFn::Add) || user->input(0) == user->input(1) ||
        activation.result->soleUser())
      continue;
    untieTerm(*user, user->input(0) == activation.result ? 0 : 1, y.axis, statistics);
    isFreed = true;
  }
  return isFreed;
}

} // namespace

bool equalizeChannels(Graph &graph, quant::StatisticsByValue &statistics, int64_t sampleCount,
                      const Settings &settings) {
  untieResidualSums(graph, statistics);
  ChannelPlan plan = planChannels(graph, statistics, sampleCount, settings);
  bool isFreed = false;
  for (const TableActivation &activation : plan.activations)
    isFreed |= activation.losesMost && !activation.runs.empty() &&
               freeFromSums(activation, plan, statistics);
  if (isFreed)
    plan = planChannels(graph, statistics, sampleCount, settings);
  chooseFactors(plan);

  PlanWriter writer(graph, plan, statistics);
  for (Node &node : graph.nodes())
    writer.rewriteConstants(node);
  for (Node &node : graph.nodes())
    writer.rewriteStatistics(*node.output());
  for (const TableActivation &activation : plan.activations)
    if (!activation.runs.empty())
      writer.splitActivation(activation);
  graph.eraseDeadCode();
  return writer.hasChanged();
}

} // namespace dlac::nvdla::backend
