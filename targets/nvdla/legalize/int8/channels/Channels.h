// What equalisation knows of a graph's channels, and what it decides for them.
#pragma once

#include "quant/ChannelAxes.h"
#include "quant/Layers.h"
#include "targets/nvdla/Settings.h"
#include "targets/nvdla/legalize/Chain.h"

#include <llvm/ADT/IntEqClasses.h>
#include <llvm/ADT/MapVector.h>

namespace dlac::nvdla::backend {

/// Of one tensor. Every list is in the model's order of channels.
struct Channels {
  int64_t axis = 0, count = 0;
  /// The first of their ids, which are consecutive and unique in the graph.
  unsigned firstId = 0;
  /// A copy of the table's entry, if it has one.
  std::optional<quant::TensorStatistics> statistics;
  /// What each should cover on data other than the samples. Empty if the table does not say.
  std::vector<Interval> wanted;
  /// The squared error of the outputs, over their own squares, for noise of variance 1 in each.
  std::vector<double> noiseGains;

  /// What each is multiplied by, after its offset is taken off.
  std::vector<double> factors, offsets;
  /// The model's channel at each position.
  Ints order;

  bool isMeasured() const {
    return statistics && int64_t(statistics->channelMeans.size()) == count;
  }
  bool hasSpread() const { return isMeasured() && !statistics->spread.least.empty(); }
  bool isScaled() const;
  bool isReordered() const { return !std::ranges::is_sorted(order); }
};

/// A function of a layer's result that takes a lookup table, such as SiLU.
struct TableActivation {
  Chain chain;
  Value *operand = nullptr, *result = nullptr;
  /// The lengths of the runs of channels that each get a table of their own. Empty for one table.
  Ints runs;
  /// With one table, a good part of the outputs' error would be its.
  bool losesMost = false;
};

/// What a node does with factors on its operands' channels.
enum class ChannelRole {
  /// It needs the model's own numbers.
  Fixed,
  /// It gives its result the same factors. A constant that it adds or joins takes them too.
  Passes,
  /// Its constants take the operand's factors back, and give the result any others.
  Layer,
  Scales,
  Normalizes,
  /// It is part of an TableActivation.
  Tabulated,
};

struct ChannelPlan {
  /// The id that all channels are tied to which must stay as they are.
  static constexpr unsigned kFixed = 0;

  llvm::MapVector<const Value *, Channels> tensors;
  llvm::DenseMap<const Node *, ChannelRole> roles;
  std::vector<TableActivation> activations;
  /// Channels that must share a factor, and tensors, by their first ids, that must share an order.
  llvm::IntEqClasses factorTies, orderTies;

  /// Null for a constant, or a tensor with no channel axis.
  Channels *find(const Value *value);
};

/// The steps of equalizeChannels(), in their order.
ChannelPlan tieChannels(Graph &graph, const quant::StatisticsByValue &statistics,
                        const Settings &settings);
void estimateRanges(ChannelPlan &plan, int64_t sampleCount);
void estimateNoiseGains(const Graph &graph, ChannelPlan &plan);
void planTables(const Graph &graph, ChannelPlan &plan, int64_t sampleCount,
                const Hardware &hardware);
void chooseFactors(ChannelPlan &plan);

/// By how much a channel's distance from its mean may exceed what the samples showed.
double headroomOf(const Value &value, const Channels &channels, int64_t sampleCount);
/// The variance of rounding to 255 steps of it.
inline double noiseOfRange(Interval range) {
  return std::pow((range.most - range.least) / UINT8_MAX, 2) / 12;
}
/// Whether the value is rounded with a scale of its own.
bool isRoundedAnew(const Value &value);

} // namespace dlac::nvdla::backend
