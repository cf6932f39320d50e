// No factor passes through SiLU or HardSwish, and a lookup table serves all channels of its
// operation. So channels of like ranges are put side by side, and each run of them gets a table of
// its own. A run is cut in two for as long as the noise that this saves is worth the cycles.
#include "support/Math.h"
#include "targets/nvdla/ir/sdp/Sampling.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/channels/Channels.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// A hundredth more cycles must take this many hundredths off the outputs' squared error.
constexpr double kNoisePerCycles = 4;
/// An error of 2% is not worth any cycles.
constexpr double kHarmlessNoise = 4e-4;
/// Of the squared error.
constexpr double kLargeShare = 0.1;

/// The function at even steps over a range.
class Curve {
public:
  Curve(const Chain &chain, Interval range) : range_(range) {
    std::vector<double> points;
    for (int index = 0; index <= kSteps; ++index)
      points.push_back(pointAt(index));
    results_ = sampleAt(*bareLutOf(chain), points);
  }

  bool isFinite() const {
    return llvm::all_of(results_, [](double result) { return std::isfinite(result); });
  }

  Interval resultsOf(Interval operands) const {
    const auto [least, most] = std::minmax_element(&results_[indexOf(operands.least, floor)],
                                                   &results_[indexOf(operands.most, ceil)] + 1);
    return {*least, *most};
  }

  /// Without the ends on which the function stays within a fraction of a step of its result.
  Interval withoutFlatEnds(Interval operands) const {
    const Interval results = resultsOf(operands);
    const double tolerance = (results.most - results.least) / UINT8_MAX / 8;
    const int first = indexOf(operands.least, floor), last = indexOf(operands.most, ceil);
    int low = first, high = last;
    while (low + 1 < high && std::abs(results_[low + 1] - results_[first]) <= tolerance)
      ++low;
    while (low + 1 < high && std::abs(results_[high - 1] - results_[last]) <= tolerance)
      --high;
    return clamped(operands, {pointAt(low), pointAt(high)});
  }

private:
  static constexpr int kSteps = 512;

  double pointAt(int index) const {
    return std::lerp(range_.least, range_.most, double(index) / kSteps);
  }
  int indexOf(double point, double (*round)(double)) const {
    const double share = (point - range_.least) / (range_.most - range_.least);
    return int(std::clamp<double>(round(share * kSteps), 0, kSteps));
  }

  Interval range_;
  std::vector<double> results_;
};

/// What some channels need of one table.
struct Demand {
  Interval operands{INFINITY, -INFINITY}, results;
  double operandGain = 0, resultGain = 0;

  void add(const Demand &other) {
    operands = hull(operands, other.operands);
    results = hull(results, other.results);
    operandGain += other.operandGain;
    resultGain += other.resultGain;
  }
  double noise() const {
    return operandGain * noiseOfRange(operands) + resultGain * noiseOfRange(results);
  }
};

struct Candidate {
  TableActivation *activation = nullptr;
  Curve curve;
  std::vector<Demand> channels;

  Demand demandOf(ArrayRef<int64_t> run) const {
    Demand demand;
    for (const int64_t channel : run)
      demand.add(channels[channel]);
    return demand;
  }
};

struct Cut {
  double savedNoise = 0, cycles = 1;
  /// The run's channels, and how many go to the first of the two.
  Ints order;
  int64_t first = 0;

  double worth() const { return savedNoise / cycles; }
};

/// The activations whose channels share an order.
struct Family {
  std::vector<Candidate> candidates;
  double pixels = 0;
  /// Each run, as its best cut.
  std::vector<Cut> runs;
};

class TablePlanner {
public:
  TablePlanner(ChannelPlan &plan, const Hardware &hardware) : plan_(plan), hardware_(hardware) {}

  void add(TableActivation &activation, int64_t sampleCount) {
    Channels &x = *plan_.find(activation.operand);
    const Channels &y = *plan_.find(activation.result);
    Interval &range = x.statistics->range;
    // With runs, only the largest channels pay for headroom.
    const Interval widest =
        range * std::clamp(headroomOf(*activation.operand, x, sampleCount) / 1.3, 1.0, 2.0);
    if (!(range.least < range.most))
      return;
    Candidate candidate{&activation, Curve(activation.chain, widest)};
    if (!candidate.curve.isFinite())
      return;
    for (int64_t channel = 0; channel < x.count; ++channel) {
      const Interval operands = candidate.curve.withoutFlatEnds(clamped(x.wanted[channel], widest));
      candidate.channels.push_back({operands, hull({}, candidate.curve.resultsOf(operands)),
                                    x.noiseGains[channel], y.noiseGains[channel]});
    }
    range = hull({}, candidate.curve.withoutFlatEnds(range));
    const unsigned leader = plan_.orderTies.findLeader(x.firstId);
    // The bias takes each run's offset.
    if (leader == ChannelPlan::kFixed || !activation.operand->producer()->input(2))
      return;
    Family &family = families_[leader];
    family.pixels += double(product(activation.operand->sizes())) / double(x.count);
    family.candidates.push_back(std::move(candidate));
  }

  void cutRuns(double modelCycles) {
    double noise = kHarmlessNoise;
    for (const auto &[value, channels] : plan_.tensors)
      if (isRoundedAnew(*value) && plan_.roles.lookup(value->producer()) != ChannelRole::Tabulated)
        for (const auto [wanted, gain] : llvm::zip(channels.wanted, channels.noiseGains))
          noise += gain * noiseOfRange(clamped(wanted, channels.statistics->range));
    for (auto &[leader, family] : families_) {
      const Ints all = plan_.find(family.candidates.front().activation->operand)->order;
      family.runs = {bestCut(family, all)};
      for (const Candidate &candidate : family.candidates)
        noise += candidate.demandOf(all).noise();
    }
    for (const auto &[leader, family] : families_)
      for (const Candidate &candidate : family.candidates) {
        candidate.activation->losesMost =
            candidate.demandOf(family.runs.front().order).noise() > kLargeShare * noise;
      }
    while (const std::optional<double> saved = cutBest(noise * kNoisePerCycles / modelCycles))
      noise = std::max(noise - *saved, kHarmlessNoise);
    for (const auto &[leader, family] : families_)
      if (family.runs.size() > 1 && isWorthAdopting(family))
        adopt(leader, family);
  }

private:
  /// Not if its channels are so alike that their headroom costs more than the runs gain, or if it
  /// would still lose enough to be kept in fp16.
  bool isWorthAdopting(const Family &family) const {
    double saved = 0;
    for (const Candidate &candidate : family.candidates) {
      Demand whole = candidate.demandOf(plan_.find(candidate.activation->operand)->order);
      whole.operands = plan_.find(candidate.activation->operand)->statistics->range;
      whole.results = plan_.find(candidate.activation->result)->statistics->range;
      double noise = 0;
      for (const Cut &run : family.runs)
        noise += candidate.demandOf(run.order).noise();
      // The operand and the result share it.
      if (hardware_.config.hasFp16 && std::sqrt(noise / 2) > mostOutputError(hardware_))
        return false;
      saved += whole.noise() - noise;
    }
    return saved > 0;
  }

  Cut bestCut(const Family &family, ArrayRef<int64_t> run) const {
    Cut best{.order = Ints(run.begin(), run.end())};
    for (const Candidate &key : family.candidates)
      for (const auto end : {&Interval::most, &Interval::least}) {
        Ints order(run.begin(), run.end());
        llvm::stable_sort(order, [&](int64_t a, int64_t b) {
          return key.channels[a].operands.*end > key.channels[b].operands.*end;
        });
        if (Cut cut = bestCutInOrder(family, std::move(order)); cut.worth() > best.worth())
          best = std::move(cut);
      }
    return best;
  }

  Cut bestCutInOrder(const Family &family, Ints order) const {
    const auto count = int64_t(order.size()), atom = hardware_.atomLanes();
    // By the number of channels in the first run.
    std::vector<double> noises(count + 1);
    for (const Candidate &candidate : family.candidates) {
      Demand front, back;
      for (int64_t taken = 1; taken <= count; ++taken) {
        front.add(candidate.channels[order[taken - 1]]);
        back.add(candidate.channels[order[count - taken]]);
        noises[taken] += front.noise();
        noises[count - taken] += back.noise();
      }
    }
    // Only channels that all fit one atom are cut within it, and only for want of fp16. One more
    // atom then goes through the table, through a depthwise layer and through a copy.
    const int64_t unit =
        int64_t(family.candidates.front().channels.size()) <= atom && !hardware_.config.hasFp16
            ? 1
            : atom;
    const double atomCycles = family.pixels * (double(atom) / hardware_.config.cdpThroughput + 9 +
                                               double(atom) / hardware_.config.sdpXThroughput);
    Cut best{.order = std::move(order)};
    for (int64_t first = unit; first < count; first += unit) {
      const Cut cut{noises.back() - noises[first],
                    kTableLoadCycles * double(family.candidates.size()) +
                        (first % atom == 0 ? 0 : atomCycles)};
      if (cut.worth() > best.worth())
        std::tie(best.savedNoise, best.cycles, best.first) =
            std::tuple(cut.savedNoise, cut.cycles, first);
    }
    return best;
  }

  /// Returns the noise that it saves.
  std::optional<double> cutBest(double leastWorth) {
    Family *chosen = nullptr;
    std::vector<Cut>::iterator run;
    for (auto &[leader, family] : families_)
      if (const auto best = std::ranges::max_element(family.runs, {}, &Cut::worth);
          best->worth() > leastWorth) {
        leastWorth = best->worth();
        chosen = &family;
        run = best;
      }
    if (!chosen)
      return std::nullopt;
    const Cut cut = *run;
    *run = bestCut(*chosen, ArrayRef<int64_t>(cut.order).drop_front(cut.first));
    chosen->runs.insert(run, bestCut(*chosen, ArrayRef<int64_t>(cut.order).take_front(cut.first)));
    return cut.savedNoise;
  }

  void adopt(unsigned leader, const Family &family) {
    Ints order;
    for (const Cut &run : family.runs)
      llvm::append_range(order, run.order);
    for (auto &[value, channels] : plan_.tensors)
      if (plan_.orderTies.findLeader(channels.firstId) == leader)
        channels.order = order;
    for (const Candidate &candidate : family.candidates) {
      Channels &x = *plan_.find(candidate.activation->operand);
      Channels &y = *plan_.find(candidate.activation->result);
      const Demand whole = candidate.demandOf(order);
      const double step = (whole.operands.most - whole.operands.least) / UINT8_MAX;
      if (!(step > 0))
        continue;
      x.statistics->range = {INT8_MIN * step, INT8_MAX * step};
      y.statistics->range = whole.results;
      x.offsets.resize(x.count);
      for (const Cut &run : family.runs) {
        constexpr double kMostFactor = 64;
        const Demand demand = candidate.demandOf(run.order);
        const double factor = std::min(
            UINT8_MAX * step / (demand.operands.most - demand.operands.least), kMostFactor);
        candidate.activation->runs.push_back(int64_t(run.order.size()));
        for (const int64_t channel : run.order) {
          x.factors[channel] = factor;
          x.offsets[channel] = demand.operands.least - INT8_MIN * step / factor;
          y.wanted[channel] = candidate.channels[channel].results;
          plan_.factorTies.join(y.firstId + run.order.front(), y.firstId + channel);
        }
      }
    }
  }

  ChannelPlan &plan_;
  const Hardware &hardware_;
  llvm::MapVector<unsigned, Family> families_;
};

/// The multipliers' or the SDP's time for each layer, and the CDP's for each activation.
double roughCycles(const Graph &graph, const ChannelPlan &plan, const HardwareConfig &config) {
  double cycles = 1;
  for (const Node &node : graph.nodes())
    if (const std::optional<quant::WeightShape> shape = quant::weightShapeOf(node))
      cycles += double(node.output()->type().elementCount().most()) *
                std::max(double(shape->taps * ceilDiv(shape->groupChannels, config.atomicC)) /
                             config.atomicK,
                         1.0 / config.sdpXThroughput);
  for (const TableActivation &activation : plan.activations)
    cycles += double(product(activation.operand->sizes())) / config.cdpThroughput;
  return cycles;
}

} // namespace

void planTables(const Graph &graph, ChannelPlan &plan, int64_t sampleCount,
                const Hardware &hardware) {
  if (plan.activations.empty())
    return;
  TablePlanner planner(plan, hardware);
  for (TableActivation &activation : plan.activations)
    planner.add(activation, sampleCount);
  planner.cutRuns(roughCycles(graph, plan, hardware.config));
  for (const TableActivation &activation : plan.activations)
    for (const Value *value : {activation.operand, activation.result})
      if (const Channels &channels = *plan.find(value); activation.runs.empty())
        for (unsigned index = 0; index < channels.count; ++index)
          plan.factorTies.join(ChannelPlan::kFixed, channels.firstId + index);
}

} // namespace dlac::nvdla::backend
