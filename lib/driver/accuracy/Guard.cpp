#include "driver/accuracy/Guard.h"

#include "driver/Compare.h"
#include "kernels/Evaluator.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

std::string remedy(const BuildOptions &options, const CompiledModel &model) {
  const bool hasTable = !options.compile.calibration.empty();
  const StringRef calibrate = hasTable ? "Measure the --calibration table on data like this"
                                       : "Give --calibration a table of data like this";
  if (!options.fallback.empty())
    return text(calibrate, ", or use --target c");
  return text(model.isQuantized ? "Quantise the model on data like this" : calibrate,
              ", and add --fallback c for what the device cannot hold");
}

/// Why the outputs must not be used, or empty.
std::string faultOf(ModelRunner &runner, const PortValues &inputs, ArrayRef<Tensor> outputs,
                    RunOptions options, std::optional<double> tolerance) {
  const CompiledModel &model = runner.specialize(inputs);
  const Graph &reference = runner.reference(inputs);
  const NetworkBounds bounds(model, reference, tolerance);
  const Tensors tensors = flattened(inputs);
  const Tensors expected = evaluateGraph(reference, tensors, {options.threads});
  bool isClose = true;
  for (const auto &[output, got, wanted] : llvm::zip(reference.outputs(), outputs, expected)) {
    const OutputCheck check = bounds.check(output, got, wanted);
    isClose = isClose && check.error <= check.bound.always;
  }
  if (isClose)
    return {};

  // Only the layers tell gathered rounding and near ties from damage.
  options.keepFolder.clear();
  const bool hadRunner = !std::exchange(options.runner, {}).empty();
  const Verification verification = verify(model, reference, tensors, options, tolerance);
  if (const double error = largestError(outputs, verification.results); hadRunner && error != 0)
    return describeRunnerError(error);
  for (const auto &[check, loss] : verification.outputs) {
    const double most = loss.isOutsideOwnBound ? check.bound.always : check.bound.gathered;
    if (check.error > most)
      return text(check.describe(most), ". ", explainLoss(loss, runner.options(), model),
                  ". --tolerance accepts a larger error");
  }
  return {};
}

} // namespace

std::string explainLoss(const Loss &loss, const BuildOptions &options, const CompiledModel &model) {
  return text(loss.describe(), ". ", remedy(options, model));
}

Tensors runGuarded(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                   std::optional<double> tolerance) {
  Tensors outputs = runner.run(inputs, options);
  if (!hasLowPrecision(runner.specialize(inputs)) || std::isinf(tolerance.value_or(0)))
    return outputs;
  const std::string fault = withContext(
      runner.path(), [&] { return faultOf(runner, inputs, outputs, options, tolerance); });
  if (!fault.empty())
    throw WrongResult(text(runner.path(), ": ", fault));
  return outputs;
}

} // namespace dlac
