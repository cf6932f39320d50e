#include "verify/Verify.h"

#include "analysis/HalfRange.h"
#include "kernels/Evaluator.h"
#include "quant/integer/RealForms.h"
#include "support/Progress.h"
#include "verify/Compare.h"
#include "verify/NearTies.h"
#include "verify/TypicalSizes.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Format.h>

#include <cmath>

namespace dlac {
namespace {

constexpr size_t kCostliestShown = 3;
/// A scale that explains a larger error than this is too coarse for the layer.
constexpr double kMostLayerError = 0.25;

double errorOf(const Tensor &got, const Tensor &expected) {
  return got.elementCount() == expected.elementCount() ? relativeError(got, expected) : INFINITY;
}

/// As relativeError() would count it.
double relativeNoise(double noise, const Tensor &expected) {
  double squares = 0;
  for (int64_t index = 0; index < expected.elementCount(); ++index)
    if (const double number = expected.numberAt(index); std::isfinite(number))
      squares += number * number;
  return noise * std::sqrt(double(expected.elementCount()) / (squares > 0 ? squares : 1));
}

/// A port may saturate a mask. The layers behind it are held to the model's own numbers, so they
/// fail if that matters.
Tensor withModelsMask(const Tensor &stored, const Tensor &expected) {
  Tensor restored = stored.clone();
  for (int64_t index = 0; index < expected.elementCount(); ++index)
    if (expected.numberAt(index) <= kShallowestMask && stored.numberAt(index) < 0)
      restored.setNumber(index, expected.numberAt(index));
  return restored;
}

class LayerChecker {
public:
  LayerChecker(Losses &losses, TypicalSizes &typical) : losses_(losses), typical_(typical) {}

  void record(LayerResult layer) {
    if (!layer.valueName.empty() && positions_.try_emplace(layer.valueName, layers_.size()).second)
      layers_.push_back(
          {{layer.layerName, layer.valueName, 0, layer.tolerance}, layer.tensor, layer.noise});
  }

  /// Notes the error of the layer that computed `value`, and puts its result in the tensor's place.
  void compareAndReplace(const Value &value, Tensor &tensor) {
    LayerCheck *layer = find(value);
    if (!layer)
      return;
    layer->isInReference = true;
    if (value.isGraphInput() && layer->noise > 0 && layer->tensor.type() == tensor.type() &&
        mayClampMask(value, true))
      layer->tensor = withModelsMask(layer->tensor, tensor);
    const auto judge = [&, unjudged = layer->check](double discount) {
      CheckedValue check = unjudged;
      check.error = discount * errorOf(layer->tensor, tensor);
      if (layer->noise > 0) {
        check.explained += discount * relativeNoise(layer->noise, tensor);
        check.tolerance = std::min(check.explained, kMostLayerError);
      }
      return check;
    };
    layer->check = judge(1);
    if (!layer->check.passes() && isFloat(tensor.element()))
      layer->check = judge(typical_.discount(value, tensor));
    Losses::LayerLoss &loss = losses_.layerOf(value);
    loss = {layer->check.layerName, layer->noise > 0, layer->check.error, 0,
            !layer->check.passes()};
    if (layer->tensor.elementCount() != tensor.elementCount())
      return;
    if (isFloat(tensor.element()) && layer->check.error > kHalfTolerance)
      loss.saturation = Losses::findSaturation(layer->tensor, tensor);
    tensor = layer->tensor.convertedTo(tensor.element()).reshaped(tensor.sizes());
  }

  void compareTotal(const Value &value, const Tensor &tensor) {
    losses_.observe(value, tensor);
    if (LayerCheck *layer = find(value))
      losses_.layerOf(value).totalError = layer->check.totalError = errorOf(layer->tensor, tensor);
  }

  /// The port of an fp16 program may be declared to take 8-bit pixels. Rounding to those is no
  /// error of the program's, so the float model gets them too.
  void takePixels(const Value &value, Tensor &tensor) {
    if (const LayerCheck *layer = value.isGraphInput() ? find(value) : nullptr;
        layer && layer->check.passes())
      tensor = layer->tensor.convertedTo(tensor.element()).reshaped(tensor.sizes());
  }

  /// Null unless the program shows the value.
  const Tensor *shown(const Value &value) {
    const LayerCheck *layer = find(value);
    return layer ? &layer->tensor : nullptr;
  }

  std::vector<CheckedValue> results() const {
    std::vector<CheckedValue> checks;
    for (const LayerCheck &layer : layers_)
      if (layer.isInReference)
        checks.push_back(layer.check);
    return checks;
  }

private:
  struct LayerCheck {
    CheckedValue check;
    Tensor tensor;
    double noise = 0;
    bool isInReference = false;
  };

  LayerCheck *find(const Value &value) {
    const auto position = positions_.find(value.name);
    return position == positions_.end() ? findRealForm(value) : &layers_[position->second];
  }

  /// A target may show the real numbers of a fixed-point tensor. They become its integers.
  LayerCheck *findRealForm(const Value &value) {
    const auto position = positions_.find(quant::realFormName(value.name));
    const std::optional<Quantization> params =
        position == positions_.end() ? std::nullopt : quant::fixedPointParamsOf(value);
    if (!params)
      return nullptr;
    const size_t index = position->second;
    positions_[value.name] = index;
    LayerCheck &layer = layers_[index];
    layer.check.valueName = value.name;
    layer.tensor = quant::storedForm(layer.tensor, *params);
    layer.noise /= params->scale;
    return &layer;
  }

  Losses &losses_;
  TypicalSizes &typical_;
  std::vector<LayerCheck> layers_;
  llvm::StringMap<size_t> positions_;
};

std::string decibels(double error) {
  return error == 0 ? "exact" : text(llvm::format("%.1f dB", -20 * std::log10(error)));
}

void printCostliest(std::vector<CheckedValue> values, llvm::raw_ostream &os) {
  llvm::erase_if(values, [](const CheckedValue &value) { return value.error == 0; });
  llvm::stable_sort(values, [](const auto &a, const auto &b) { return a.error > b.error; });
  if (values.size() <= kCostliestShown)
    return;
  os << "The layers that cost the most accuracy:\n";
  for (const CheckedValue &value : ArrayRef<CheckedValue>(values).take_front(kCostliestShown))
    os << "  " << value.layerName << ": " << decibels(value.error) << "\n";
}

void printOutputs(ArrayRef<CheckedOutput> outputs, llvm::raw_ostream &os) {
  os << "The whole network against the float model:\n";
  for (const auto &[check, loss] : outputs)
    os << (check.passes() ? "ok " : "BAD")
       << llvm::format("%9.2e%9.1e", check.error, check.bound.gathered)
       << llvm::right_justify(decibels(check.error), 14) << "  " << check.name
       << (check.error > 0 ? text(", of which ", loss.layerName, " lost most") : "") << "\n";
}

} // namespace

const CheckedValue *Verification::firstWrongValue() const {
  const auto wrong = llvm::find_if_not(values, std::mem_fn(&CheckedValue::passes));
  return wrong == values.end() ? nullptr : &*wrong;
}

bool Verification::passes() const {
  return !firstWrongValue() && runnerError.value_or(0) == 0 &&
         llvm::all_of(outputs, [](const CheckedOutput &output) { return output.check.passes(); });
}

std::string describeRunnerError(double error) {
  return text("the runner's outputs differ from the simulator's by ", error,
              "; check the runner, and that --config and --descriptors suit its hardware");
}

Verification verify(const CompiledModel &model, const Graph &reference, ArrayRef<Tensor> inputs,
                    const RunOptions &options, std::optional<double> tolerance,
                    StringRef tablePath) {
  Progress progress("Verifying", options.runner.empty() ? 3 : 4);
  Losses losses(reference, !hasLowPrecision(model));
  TypicalSizes typical(reference, inputs, tablePath, options.threads);
  LayerChecker checker(losses, typical);
  RunOptions traced = options;
  traced.runner.clear();
  traced.onLayer = [&](LayerResult layer) { checker.record(std::move(layer)); };
  progress.step("the program");
  const Tensors outputs = model.run(inputs, traced);

  progress.step("the reference, layer by layer");
  const auto compareLayer = [&](const Value &value, Tensor &tensor) {
    checker.compareAndReplace(value, tensor);
  };
  const Tensors layerwise =
      evaluateGraph(reference, inputs, {options.threads, compareLayer, options.seed});
  progress.step("the reference, end to end");
  const auto compareTotal = [&](const Value &value, Tensor &tensor) {
    if (model.program->tolerance() == kHalfTolerance)
      checker.takePixels(value, tensor);
    checker.compareTotal(value, tensor);
  };
  const Tensors endToEnd =
      evaluateGraph(reference, inputs, {options.threads, compareTotal, options.seed});

  Verification result{.values = checker.results(), .results = outputs};
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor &output = outputs[index];
    const bool hasType = output.type() == layerwise[index].type();
    // An output in a narrow float type is rounded once more than the layer that made it.
    const double allowed =
        std::max(model.program->tolerance(), isNarrowFloat(output.type()) ? kHalfTolerance : 0);
    result.values.push_back({"output", model.outputNames[index],
                             hasType ? errorOf(output, layerwise[index]) : INFINITY, allowed,
                             errorOf(output, endToEnd[index])});
    if (CheckedValue &check = result.values.back(); !check.passes() && isFloat(output.element()))
      check.error *= typical.discount(*reference.outputs()[index].value, layerwise[index]);
  }
  const NetworkBounds bounds(model, reference, tolerance);
  Tensors reranked;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const GraphOutput &output = reference.outputs()[index];
    OutputCheck check = bounds.check(output, outputs[index], endToEnd[index], typical);
    if (!check.passes() && reranked.empty())
      reranked = evaluateWithProgramsScores(
          reference, inputs, bounds, [&](const Value &value) { return checker.shown(value); },
          options);
    if (!check.passes() && reranked[index])
      check = bounds.check(output, outputs[index], reranked[index], typical);
    result.outputs.push_back({check, losses.greatest(*output.value, check.error)});
  }
  if (!options.runner.empty()) {
    progress.step("the runner");
    result.runnerError = largestError(model.run(inputs, options), outputs);
  }
  return result;
}

Verification verify(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                    std::optional<double> tolerance) {
  const CompiledModel &model = runner.specialize(inputs);
  const Graph &reference = runner.reference(inputs);
  return runner.withPath([&] {
    return verify(model, reference, flattened(inputs), options, tolerance,
                  runner.options().compile.calibration);
  });
}

void printVerification(const Verification &verification, llvm::raw_ostream &os) {
  os << "       error    bound  signal/noise  from the input  layer\n";
  for (const CheckedValue &value : verification.values)
    os << (value.passes() ? "ok " : "BAD")
       << llvm::format("%9.2e%9.1e", value.error, value.tolerance)
       << llvm::right_justify(decibels(value.error), 14)
       << llvm::right_justify(decibels(value.totalError), 16) << "  " << value.layerName << " -> "
       << quoted(value.valueName) << "\n";
  printCostliest(verification.values, os);
  printOutputs(verification.outputs, os);

  if (verification.runnerError == 0)
    os << "The runner's outputs equal the simulator's.\n";
  else if (verification.runnerError)
    os << "FAIL: " << describeRunnerError(*verification.runnerError) << "\n";
  if (const CheckedValue *wrong = verification.firstWrongValue())
    os << text("FAIL: the first wrong layer is ", wrong->layerName, ", which makes ",
               quoted(wrong->valueName), ": its error ", wrong->error, " is above ",
               wrong->tolerance, "\n");
  for (const auto &[check, loss] : verification.outputs)
    if (!check.passes())
      os << "FAIL: " << check.describe(check.bound.gathered) << ". " << loss.describe() << "\n";
  if (verification.passes())
    os << "PASS: " << verification.values.size()
       << " results, and the whole network, are within their bounds\n";
}

} // namespace dlac
