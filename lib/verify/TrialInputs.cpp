#include "verify/TrialInputs.h"

#include "verify/CalibrationData.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

/// At full strength, an input's range is this many standard deviations wide.
constexpr double kDeviationsInRange = 6;
/// Noise has more contrast than most data, so weaker noise is tried too.
constexpr double kStrengths[] = {1, 0.5, 0.25};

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

Tensors withinTable(const Graph &graph, const Tensors &noise, StringRef tablePath, int threads) {
  const CalibrationData table(tablePath, graph);
  Tensors best;
  double leastExcess = INFINITY;
  for (const double strength : kStrengths) {
    Tensors inputs = noise;
    for (auto [port, tensor] : llvm::zip(graph.inputs(), inputs))
      if (const auto *seen = table.find(*port); seen && isFloat(tensor.element()))
        tensor = withinRange(tensor, *seen, strength);
    const double excess = table.largestExcess(graph, inputs, threads);
    if (best.empty() || excess < leastExcess) {
      best = std::move(inputs);
      leastExcess = excess;
    }
    if (leastExcess <= CalibrationData::kNegligibleExcess)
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
