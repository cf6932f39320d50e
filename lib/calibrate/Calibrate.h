// From a model and a folder of sample inputs to a calibration table.
#pragma once

#include "quant/calibration/Calibrator.h"
#include "quant/calibration/RoundingTrial.h"
#include "run/Inputs.h"

namespace dlac {

struct CalibrationOptions {
  /// docs/int8.md lists the ways in which it may hold the samples.
  std::string dataFolder;
  ImageNormalization normalization;
  ImportOptions import;
  quant::RangeOptions ranges;
  /// If not 0, only this many of the files are used, evenly spread.
  int64_t mostFiles = 0;
  int threads = 0;
};

/// For samples that are in memory. Of the options it uses `import`, `ranges` and `threads`.
class ModelCalibrator {
public:
  ModelCalibrator(StringRef modelPath, const CalibrationOptions &options);

  const ModelRunner &runner() const { return runner_; }
  /// Refuses inputs that do not fit the model, or are not finite.
  void addSample(const PortValues &inputs);
  /// Refuses if there was no sample.
  quant::CalibrationTable table() const;

private:
  ModelRunner runner_;
  quant::RangeOptions ranges_;
  int threads_;
  quant::Calibrator calibrator_;
  quant::RoundingTrial trial_;
  /// For the shapes of the last sample.
  std::unique_ptr<Graph> graph_;
};

quant::CalibrationTable calibrate(StringRef modelPath, const CalibrationOptions &options);

} // namespace dlac
