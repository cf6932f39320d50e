#include "ir/ops/Control.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "quant/Quantize.h"

#include <llvm/ADT/StringMap.h>

namespace dlac::quant {
namespace {

constexpr size_t kMostNamesShown = 8;

/// Whether its operands' ranges bound it as tightly as a table would.
bool followsFromOperands(const Value &value) {
  const Node *node = value.producer();
  return node && (onlySelects(*node) || node->as<ConcatOp>() || node->as<PadOp>() ||
                  node->as<CastOp>() || node->as<SoftmaxOp>());
}

/// TensorRT leaves out the tensors that it never stores.
bool followsFromUser(const Value &value) {
  return value.producer() && value.soleUser() && clampOf(*value.soleUser());
}

/// The top score swings far from one input to the next, so it gets as much headroom as the many
/// small scores can spare.
Range rangeOfScores(const TensorStatistics &scores, double count) {
  constexpr double kLeastHeadroom = 1.25, kMostHeadroom = 4;
  // With this many steps in an ordinary score, rounding is 2% of it.
  constexpr double kWantedSteps = 14;
  const double most = scores.range.most;
  const double rms = scores.measured && scores.measured->rms
                         ? *scores.measured->rms
                         : std::max(1 / count, most / std::sqrt(count));
  return {0, std::min(std::max(std::min(UINT8_MAX * rms / kWantedSteps, kMostHeadroom * most),
                               kLeastHeadroom * most),
                      1.0)};
}

/// Symmetric tables give even a Relu's result a negative half, which would waste a bit.
Range fittedTo(const TensorStatistics &tensor, const Value &value) {
  if (const auto *softmax = value.producedBy<SoftmaxOp>(); softmax && !softmax->logarithm)
    return rangeOfScores(tensor, double(value.dim(softmax->axis).most()));
  const Range range = tensor.range;
  const std::optional<Range> bounds = value.producer() ? clampOf(*value.producer()) : std::nullopt;
  return bounds ? Range{std::clamp(range.least, bounds->least, bounds->most),
                        std::clamp(range.most, bounds->least, bounds->most)}
                : range;
}

/// Calibration gives no range beyond what it saw.
bool isWidenedByHand(const TensorStatistics &tensor) {
  if (!tensor.measured)
    return false;
  const Range seen = hull({}, tensor.measured->extremes);
  const double slack = seen.magnitude() / 100;
  return tensor.range.least < seen.least - slack || tensor.range.most > seen.most + slack;
}

TensorStatistics statisticsFor(const TensorStatistics &tensor, const Value &value) {
  // Such a range expects other data than the samples, whose channels would be magnified to fill it.
  TensorStatistics fitted = isWidenedByHand(tensor)
                                ? TensorStatistics{.name = tensor.name, .measured = tensor.measured}
                                : tensor;
  fitted.range = fittedTo(tensor, value);
  return fitted;
}

[[noreturn]] void refuseMissing(ArrayRef<std::string> names) {
  refuse("the calibration table has no range for ", names.size() == 1 ? "tensor " : "tensors ",
         joined(names.take_front(kMostNamesShown)),
         names.size() > kMostNamesShown ? text(" and ", names.size() - kMostNamesShown, " more")
                                        : "",
         "; add what is missing, or make a table for this model with dlac calibrate");
}

} // namespace

StatisticsByValue lookUpStatistics(const Graph &graph, const CalibrationTable &table,
                                   bool mustCover) {
  llvm::StringMap<const TensorStatistics *> byName;
  for (const TensorStatistics &tensor : table.tensors)
    byName[tensor.name] = &tensor;

  StatisticsByValue statistics;
  std::vector<std::string> missing;
  for (const auto &[value, key] : keyedActivations(graph)) {
    if (const TensorStatistics *found = byName.lookup(key))
      statistics[value] = statisticsFor(*found, *value);
    else if (!value->name.empty() && value->isUsed() && !followsFromOperands(*value) &&
             !followsFromUser(*value) && !value->producedBy<LoopOp>())
      missing.push_back(quoted(key));
  }
  if (mustCover && !missing.empty())
    refuseMissing(missing);
  return statistics;
}

void attachMeasurements(Graph &graph, const StatisticsByValue &statistics) {
  for (const auto &[value, key] : keyedActivations(graph)) {
    const auto found = statistics.find(value);
    if (found == statistics.end())
      continue;
    const Range range = found->second.range;
    Measurement measured = found->second.measured.value_or(Measurement{range});
    // A range that was widened by hand counts. Every range holds 0, whether the data does or not.
    if (range.least < std::min(measured.extremes.least, 0.0))
      measured.extremes.least = range.least;
    if (range.most > std::max(measured.extremes.most, 0.0))
      measured.extremes.most = range.most;
    // The input may have another shape now.
    std::erase_if(measured.axes, [value = value](const AxisExtremes &along) {
      return along.axis < 0 || along.axis >= value->rank() ||
             value->dim(along.axis) != Dim(int64_t(along.least.size()));
    });
    value->measured = std::make_shared<Measurement>(std::move(measured));
  }
}

void assignQuantParams(Graph &graph, const StatisticsByValue &statistics) {
  for (const auto &[value, key] : keyedActivations(graph))
    if (const auto found = statistics.find(value);
        found != statistics.end() && !value->quantization)
      value->quantization = quantParamsFor(found->second.range);
}

bool inheritQuantParams(Graph &graph) {
  bool changed = false;
  for (const Node &node : graph.nodes())
    if (onlySelects(node) && node.input()->quantization && !node.output()->quantization) {
      node.output()->quantization = node.input()->quantization;
      changed = true;
    }
  return changed;
}

} // namespace dlac::quant
