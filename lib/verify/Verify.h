// Holds a program to the reference, as a whole and layer by layer. For the layers the reference
// reads their actual inputs, so an error shows in the layer that made it and in no later one.
#pragma once

#include "run/ModelRunner.h"
#include "verify/Losses.h"
#include "verify/NetworkBounds.h"

namespace dlac {

struct CheckedValue {
  /// What computed it: a layer, or "output".
  std::string layerName;
  std::string valueName;
  /// Against the reference on this layer's actual inputs.
  double error = 0;
  double tolerance = 0;
  /// Against the reference on the model's inputs: the error of this layer and all before it.
  double totalError = 0;
  /// What rounding explains. It is above the tolerance where the scale is too coarse for the layer.
  double explained = tolerance;

  bool passes() const { return error <= tolerance; }
};

/// An output against the float model's, from the model's inputs on.
struct CheckedOutput {
  OutputCheck check;
  /// The layer that lost most of it.
  Loss loss;
};

struct Verification {
  /// In execution order, and then the outputs.
  std::vector<CheckedValue> values;
  std::vector<CheckedOutput> outputs;
  /// What the program gave, without the runner.
  Tensors results;
  /// With a runner: the largest error of its outputs against the simulator's. It must be 0.
  std::optional<double> runnerError;

  /// Null if all pass.
  const CheckedValue *firstWrongValue() const;
  bool passes() const;
};

/// `reference` is the graph before any pass. A `tolerance` takes the place of the whole network's
/// bounds. `tablePath` names the calibration table that the model was compiled with, if any.
Verification verify(const CompiledModel &model, const Graph &reference, ArrayRef<Tensor> inputs,
                    const RunOptions &options, std::optional<double> tolerance = {},
                    StringRef tablePath = {});
Verification verify(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                    std::optional<double> tolerance = {});

/// For a runner whose outputs differ from the simulator's by this relative error.
std::string describeRunnerError(double error);

/// A table of the layers, the ones that cost the most accuracy, and the verdict.
void printVerification(const Verification &verification, llvm::raw_ostream &os);

} // namespace dlac
