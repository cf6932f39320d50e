#include "quant/calibration/Calibrator.h"

#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "quant/Layers.h"
#include "quant/Parts.h"

#include <llvm/ADT/STLExtras.h>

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

/// The axis that the layers with weights read as channels, if there are any and they agree.
std::optional<int64_t> channelAxisOf(const Value &value) {
  std::optional<int64_t> axis;
  for (const Node *user : value.users())
    if (const std::optional<WeightShape> shape = weightShapeOf(*user)) {
      if (axis.value_or(shape->inputAxis) != shape->inputAxis)
        return std::nullopt;
      axis = shape->inputAxis;
    }
  return axis;
}

} // namespace

void Calibrator::Record::observeChannels(const Tensor &floats, int64_t axis) {
  const int64_t channels = floats.size(axis), run = rowMajorStrides(floats.sizes())[axis];
  channelMagnitudes.resize(channels);
  channelSums.resize(channels);
  valuesPerChannel += floats.elementCount() / channels;
  for (int64_t start = 0; start < floats.elementCount(); start += run) {
    const int64_t channel = start / run % channels;
    const float *values = floats.data<float>().data() + start;
    float magnitude = channelMagnitudes[channel];
    double sum = 0;
#pragma omp simd reduction(max : magnitude) reduction(+ : sum)
    for (int64_t i = 0; i < run; ++i) {
      const float value = std::isfinite(values[i]) ? values[i] : 0;
      magnitude = std::max(magnitude, std::abs(value));
      sum += value;
    }
    channelMagnitudes[channel] = magnitude;
    channelSums[channel] += sum;
  }
}

void Calibrator::Record::observe(const Value &value, const Tensor &tensor) {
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
  if (const std::optional<int64_t> axis = channelAxisOf(value); axis && floats.elementCount() > 0)
    observeChannels(floats, *axis);
}

void Calibrator::addSample(const Graph &graph, ArrayRef<Tensor> inputs, int threads) {
  llvm::DenseMap<const Value *, Record *> recordsByValue;
  for (const auto &[value, key] : keyedActivations(graph)) {
    Record *&record = recordsByKey_[key];
    if (!record)
      record = &records_.emplace_back(Record{key});
    recordsByValue[value] = record;
  }
  evaluateGraph(graph, inputs, {threads, [&](const Value &value, Tensor &tensor) {
                                  if (Record *record = recordsByValue.lookup(&value))
                                    record->observe(value, tensor);
                                }});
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
        TensorStatistics{record.key, clamped(range, {-kLargestMagnitude, kLargestMagnitude}),
                         record.channelMagnitudes});
    tensor.measured = record.meter.measurement();
    for (const double sum : record.channelSums)
      tensor.channelMeans.push_back(float(sum / double(record.valuesPerChannel)));
  }
  return table;
}

} // namespace dlac::quant
