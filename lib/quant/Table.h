// Calibration tables: the range of each tensor of a model. docs/int8.md describes the files.
#pragma once

#include "analysis/Measurement.h"
#include "support/Error.h"

#include <vector>

namespace dlac::quant {

constexpr int kTableVersion = 2;
/// Past this, scales and their products leave the range of f32.
constexpr double kLargestMagnitude = 1e30;

using Range = Interval;

struct TensorStatistics {
  std::string name;
  /// What int8 should cover, which may leave out rare values.
  Range range;
  /// One for each input channel of the layers that read the tensor, or none.
  std::vector<float> channelMagnitudes, channelMeans;
  /// NVIDIA's tables, TensorRT's caches and tables of version 1 have none.
  std::optional<Measurement> measured;

  bool operator==(const TensorStatistics &) const = default;
};

struct ModelRecord {
  /// For messages only.
  std::string file;
  std::string fingerprint;
};

struct CalibrationTable {
  /// How the ranges were found, for the reader.
  std::string method;
  int64_t sampleCount = 0;
  std::vector<TensorStatistics> tensors;
  /// What it was measured on. Other tools' tables, and those of version 1, do not say.
  std::optional<ModelRecord> model;
};

std::string printTable(const CalibrationTable &table);

/// Takes our own tables, NVIDIA's JSON tables and TensorRT's calibration caches.
CalibrationTable parseTable(StringRef contents);
/// Every refusal names the file.
CalibrationTable readTable(StringRef path);

} // namespace dlac::quant
