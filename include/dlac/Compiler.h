// What the commands of the same names do. Each throws an Error where the command refuses.
#pragma once

#include "dlac/Error.h"
#include "dlac/ModelOptions.h"

#include <functional>
#include <optional>

namespace dlac {

/// Such as "0.1.0".
DLAC_API const char *version();

/// Writes a loadable; a folder for the C target or with a fallback.
DLAC_API void compile(const std::string &modelPath, const std::string &outputPath,
                      const ModelOptions &options = {});

/// A tensor for each of a model's inputs, by name.
using NamedTensors = std::map<std::string, HostTensor>;

struct CalibrationSettings {
  /// A value of `dlac calibrate --method`, or empty for its default.
  std::string method = {};
  std::optional<double> percentile = {};
  /// For image files: a pixel is (byte / 255 - mean) / deviation, by channel.
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
};

/// Writes the table for ModelOptions::calibration, from a folder of samples.
DLAC_API void calibrate(const std::string &modelPath, const std::string &dataFolder,
                        const std::string &tablePath, const ModelOptions &options = {},
                        const CalibrationSettings &settings = {});
/// The same from samples in memory. It calls `nextSample` until that gives nothing.
DLAC_API void calibrate(const std::string &modelPath,
                        const std::function<std::optional<NamedTensors>()> &nextSample,
                        const std::string &tablePath, const ModelOptions &options = {},
                        const CalibrationSettings &settings = {});

/// One result of one layer. Errors are relative L2 norms.
struct LayerCheck {
  std::string layer;
  /// The model's name for the result.
  std::string value;
  /// Against the reference on this layer's actual inputs.
  double error = 0;
  double tolerance = 0;
  /// Against the reference on the model's inputs.
  double totalError = 0;
};

struct VerifyResult {
  bool passed = false;
  /// In execution order, and then the outputs.
  std::vector<LayerCheck> layers;
  /// The table and the verdict that `dlac verify` prints.
  std::string report;
};

/// Holds the whole network, and each compiled layer, to the reference. Without inputs it takes the
/// test data beside the model, or seeded random numbers.
DLAC_API VerifyResult verify(const std::string &modelPath, const ModelOptions &options = {},
                             const NamedTensors &inputs = {});

} // namespace dlac
