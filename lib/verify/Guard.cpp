#include "verify/Guard.h"

#include "kernels/Evaluator.h"
#include "verify/Compare.h"
#include "verify/TypicalSizes.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

/// Why the outputs must not be used, or empty.
std::string faultOf(ModelRunner &runner, const PortValues &inputs, ArrayRef<Tensor> outputs,
                    RunOptions options, std::optional<double> tolerance) {
  const CompiledModel &model = runner.specialize(inputs);
  const Graph &reference = runner.reference(inputs);
  const NetworkBounds bounds(model, reference, tolerance);
  const Tensors tensors = flattened(inputs);
  const Tensors expected = evaluateGraph(reference, tensors, {options.threads, {}, options.seed});
  const std::string &table = runner.options().compile.calibration;
  TypicalSizes typical(reference, tensors, table, options.threads);
  bool isClose = true;
  for (const auto &[output, got, wanted] : llvm::zip(reference.outputs(), outputs, expected)) {
    const OutputCheck check = bounds.check(output, got, wanted, typical);
    isClose = isClose && check.error <= check.bound.always;
  }
  if (isClose)
    return {};

  // Only the layers tell gathered rounding and near ties from damage.
  options.keepFolder.clear();
  const bool hadRunner = !std::exchange(options.runner, {}).empty();
  const Verification verification = verify(model, reference, tensors, options, tolerance, table);
  if (const double error = largestError(outputs, verification.results); hadRunner && error != 0)
    return describeRunnerError(error);
  for (const auto &[check, loss] : verification.outputs) {
    const double most = loss.isOutsideOwnBound ? check.bound.always : check.bound.gathered;
    if (check.error > most)
      return text(check.describe(most), ". ", loss.describe(), ". ",
                  remedy(runner, inputs, verification, options.threads),
                  ". --tolerance accepts a larger error");
  }
  return {};
}

} // namespace

std::string remedy(ModelRunner &runner, const PortValues &inputs, const Verification &verification,
                   int threads) {
  const BuildOptions &options = runner.options();
  const CompiledModel &model = runner.specialize(inputs);
  const std::string &table = options.compile.calibration;
  const Graph &graph = runner.reference(inputs);
  if (!verification.firstWrongValue() &&
      CalibrationData(table, graph).covers(graph, flattened(inputs), threads)) {
    const bool isInt8 = model.program->tolerance() > kHalfTolerance;
    return text(
        "The data is within the table's ranges and each layer within its bound, so this is ",
        isInt8 ? "int8" : "fp16", "'s own rounding. Use ",
        isInt8 ? "--precision fp16 or --fp16-layers on hardware that has fp16, or " : "",
        "--target c");
  }
  const StringRef measure = model.isQuantized ? "Quantise the model on data like this"
                            : table.empty()   ? "Give --calibration a table of data like this"
                                              : "Measure the --calibration table on data like this";
  return text(measure, options.fallback.empty()
                           ? ", and add --fallback c for what the device cannot hold"
                           : ", or use --target c");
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
