#include "quant/calibration/Calibrator.h"

#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "quant/Layers.h"
#include "quant/Parts.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::quant {
namespace {

bool holdsScores(const Value &value) {
  return value.isGraphOutput() || llvm::any_of(value.users(), [](const Node *user) {
           return user->as<SoftmaxOp>() || user->as<ArgReduceOp>() ||
                  ((onlySelects(*user) || user->as<ConcatOp>()) && holdsScores(*user->output()));
         });
}

/// Such channels may get scales of their own, for which their extremes are needed.
bool hasUnequalKernels(const Value &value) {
  constexpr double kLeastSpread = 4;
  const std::vector<double> sizes =
      value.producer() ? kernelSizes(*value.producer(), 1) : std::vector<double>();
  return !sizes.empty() && std::ranges::max(sizes) > kLeastSpread * std::ranges::min(sizes);
}

} // namespace

void Calibrator::Record::observe(const Value &value, const Tensor &tensor,
                                 std::optional<int64_t> channelAxis) {
  const Tensor floats = tensor.asFloats();
  histogram.add(floats.data<float>());
  // The model's own quantisation puts all parts at one scale.
  const auto keepsApart = [](const Node &node) {
    return !node.output()->quantization && keepsPartsApart(node);
  };
  if (!measuresAxes)
    measuresAxes =
        value.isGraphInput() || hasUnequalKernels(value) || leadsToOutput(value, keepsApart);
  meter.add(floats, *measuresAxes);
  keepsExtremes = holdsScores(value);
  const auto isLayer = [](const Node *user) { return weightShapeOf(*user).has_value(); };
  if (channelAxis && floats.elementCount() > 0)
    channels.add(floats, *channelAxis, llvm::any_of(value.users(), isLayer));
}

Calibrator::Record &Calibrator::recordOf(const std::string &key) {
  Record *&record = recordsByKey_[key];
  if (!record)
    record = &records_.emplace_back(Record{key});
  return *record;
}

void Calibrator::observeMeans(const Node &norm, const Tensor &operand) {
  const Tensor floats = operand.asFloats();
  const Ints sizes = floats.sizes();
  const auto length =
      size_t(product(ArrayRef<int64_t>(sizes).drop_front(norm.as<LayerNormOp>()->axis)));
  std::vector<float> means;
  for (ArrayRef<float> rest = floats.data<float>(); !rest.empty(); rest = rest.drop_front(length))
    means.push_back(
        float(std::accumulate(rest.begin(), rest.begin() + length, 0.0) / double(length)));
  Record &record = recordOf(keyOfMeans(norm));
  record.keepsExtremes = true;
  record.histogram.add(means);
  record.meter.add(Tensor::ofFloats({int64_t(means.size())}, means), false);
}

void Calibrator::useGraph(const Graph &graph) {
  graph_ = &graph;
  axes_ = findChannelAxes(graph);
  recordsByValue_.clear();
  for (const auto &[value, key] : keyedActivations(graph))
    recordsByValue_[value] = &recordOf(key);
}

void Calibrator::addSample(ArrayRef<Tensor> inputs, int threads) {
  const auto observe = [&](const Value &value, Tensor &tensor) {
    if (Record *record = recordsByValue_.lookup(&value))
      record->observe(value, tensor,
                      axes_.count(&value) ? std::optional(axes_.lookup(&value)) : std::nullopt);
    for (const Node *user : value.users())
      if (const auto *norm = user->as<LayerNormOp>();
          norm && norm->subtractMean && user->input() == &value)
        observeMeans(*user, tensor);
  };
  evaluateGraph(*graph_, inputs, {threads, observe});
  ++sampleCount_;
}

CalibrationTable Calibrator::table(const RangeOptions &options) const {
  CalibrationTable table{spelling(options.method).str(), sampleCount_};
  if (options.method == RangeMethod::Percentile)
    table.method += text(" ", options.percentile);
  for (const Record &record : records_) {
    const Histogram &histogram = record.histogram;
    const Range range =
        record.keepsExtremes ? histogram.extremes() : chooseRange(histogram, options);
    TensorStatistics &tensor = table.tensors.emplace_back(
        TensorStatistics{record.key, clamped(range, {-kLargestMagnitude, kLargestMagnitude})});
    tensor.measured = record.meter.measurement();
    record.channels.fill(tensor);
  }
  return table;
}

} // namespace dlac::quant
