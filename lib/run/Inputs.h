// Where a run's inputs come from.
#pragma once

#include "frontend/tensors/TensorFiles.h"
#include "run/ModelRunner.h"

namespace dlac {

struct InputFiles {
  /// FILE or NAME=FILE, one for each input; or one .npz file for all.
  std::vector<std::string> arguments;
  ImageNormalization normalization;
};

struct LoadedInputs {
  /// In the model's own layout.
  PortValues values;
  /// Whether a file fitted its input only in the layout that --io-layout names.
  bool cameInProgramLayout = false;
};

/// The port with the sizes that the options fix.
ModelPort withGivenSizes(ModelPort port, const ImportOptions &options);

LoadedInputs readInputs(const ModelRunner &runner, const InputFiles &files);

/// The files `<stem>_0.pb`, `<stem>_1.pb`, ... of a test data set, one for each port.
PortValues readDataSet(StringRef folder, StringRef stem, ArrayRef<ModelPort> ports);

/// For a command whose inputs are optional: the files if there are any, else the data set beside
/// the model if it fits the options, else seeded random numbers.
PortValues givenOrSampleInputs(const ModelRunner &runner, const InputFiles &files,
                               bool *areRandom = nullptr);

} // namespace dlac
