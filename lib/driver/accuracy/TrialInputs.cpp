#include "driver/accuracy/TrialInputs.h"

#include "driver/accuracy/NetworkBounds.h"
#include "kernels/Evaluator.h"
#include "quant/Table.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <cmath>

namespace dlac {
namespace {

/// At full strength, an input's range is this many standard deviations wide.
constexpr double kDeviationsInRange = 6;
/// Noise has more contrast than most data, so weaker noise is tried too.
constexpr double kStrengths[] = {1, 0.5, 0.25};
/// The relative L2 error of cutting a tensor to its range that hardly shows beside int8's rounding.
constexpr double kNegligibleExcess = 0.02;

using Statistics = llvm::StringMap<quant::TensorStatistics>;

/// The extremes, where the table has them, since its range may have been drawn or edited too tight.
quant::Range seenRange(const quant::TensorStatistics &tensor) {
  return tensor.measured ? tensor.measured->extremes : tensor.range;
}

/// `noise` is standard normal.
Tensor withinRange(const Tensor &noise, const quant::TensorStatistics &seen, double strength) {
  Tensor result(noise.type());
  const Ints strides = rowMajorStrides(noise.sizes());
  const auto axes = seen.measured ? seen.measured->axes : std::vector<AxisExtremes>();
  for (int64_t index = 0; index < noise.elementCount(); ++index) {
    quant::Range range = seenRange(seen);
    for (const AxisExtremes &own : axes)
      if (own.axis < noise.rank() && int64_t(own.least.size()) == noise.size(own.axis)) {
        const int64_t position = index / strides[own.axis] % noise.size(own.axis);
        range = {std::max<double>(range.least, own.least[position]),
                 std::min<double>(range.most, own.most[position])};
      }
    const double share = 0.5 + strength * noise.numberAt(index) / kDeviationsInRange;
    result.setNumber(index, std::lerp(range.least, range.most, std::clamp(share, 0.0, 1.0)));
  }
  return result;
}

/// The largest relative error that cutting a tensor of the float model to its range would make.
double largestExcess(const Graph &graph, ArrayRef<Tensor> inputs, const Statistics &statistics,
                     int threads) {
  double largest = 0;
  const auto measure = [&](const Value &value, Tensor &tensor) {
    const auto seen = statistics.find(value.name);
    if (seen == statistics.end() || tensor.element() != ElementType::F32)
      return;
    const quant::Range range = seenRange(seen->second);
    double excess = 0, all = 0;
    for (const double number : tensor.data<float>()) {
      excess += std::pow(std::max({range.least - number, number - range.most, 0.0}), 2);
      all += number * number;
    }
    if (all > 0)
      largest = std::max(largest, std::sqrt(excess / all));
  };
  evaluateGraph(graph, inputs, {threads, measure});
  return largest;
}

Tensors withinTable(const Graph &graph, const Tensors &noise, StringRef tablePath, int threads) {
  Statistics statistics;
  for (const quant::TensorStatistics &tensor : quant::readTable(tablePath).tensors)
    statistics[tensor.name] = tensor;
  Tensors best;
  double leastExcess = INFINITY;
  for (const double strength : kStrengths) {
    Tensors inputs = noise;
    for (auto [port, tensor] : llvm::zip(graph.inputs(), inputs))
      if (const auto seen = statistics.find(port->name);
          seen != statistics.end() && isFloat(tensor.element()))
        tensor = withinRange(tensor, seen->second, strength);
    const double excess = largestExcess(graph, inputs, statistics, threads);
    if (best.empty() || excess < leastExcess) {
      best = std::move(inputs);
      leastExcess = excess;
    }
    if (leastExcess <= kNegligibleExcess)
      break;
  }
  return best;
}

/// Only a run shows what the ports make of the numbers.
Tensors asPortsHold(const CompiledModel &model, const Graph &graph, const Tensors &inputs,
                    int threads) {
  Tensors held = inputs;
  const auto takeInput = [&](const LayerResult &layer) {
    for (auto [port, tensor] : llvm::zip(graph.inputs(), held))
      if (port->name == layer.valueName && layer.tensor.type() == tensor.type())
        tensor = layer.tensor;
  };
  model.run(inputs, {.threads = threads, .onLayer = takeInput});
  return held;
}

} // namespace

TrialInputs trialInputs(ModelRunner &runner, const InputFiles &files, const RunOptions &options) {
  TrialInputs trial;
  trial.values = givenOrSampleInputs(runner, files, &trial.areRandom);
  if (!trial.areRandom)
    return trial;
  const CompiledModel &model = runner.specialize(trial.values);
  if (!hasLowPrecision(model))
    return trial;
  const Graph &graph = runner.reference(trial.values);
  const std::string &table = runner.options().compile.calibration;
  Tensors inputs = flattened(trial.values);
  withContext(runner.path(), [&] {
    if (!table.empty())
      inputs = withinTable(graph, inputs, table, options.threads);
    // A program with a fallback takes the model's own inputs.
    if (!model.program->placement())
      inputs = asPortsHold(model, graph, inputs, options.threads);
  });
  for (auto [parts, tensor] : llvm::zip(trial.values, inputs))
    parts = {tensor};
  return trial;
}

} // namespace dlac
