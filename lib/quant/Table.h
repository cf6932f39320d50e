// Calibration tables: the range of each tensor of a model. docs/int8.md describes the files.
#pragma once

#include "analysis/Measurement.h"
#include "support/Error.h"

#include <vector>

namespace dlac::quant {

constexpr int kTableVersion = 3;
/// Past this, scales and their products leave the range of f32.
constexpr double kLargestMagnitude = 1e30;

using Range = Interval;

constexpr size_t kComponents = 16;

/// How a tensor's channels vary. Tables before version 3 leave it empty.
struct ChannelSpread {
  /// One for each channel.
  std::vector<float> least, most, deviations;
  /// These two only of a tensor that layers read. The correlation between neighbours in a row.
  float neighbours = 0;
  /// [channel][component]: its correlation with each of kComponents principal ones, times 127.
  std::vector<int8_t> loadings;

  bool operator==(const ChannelSpread &) const = default;
};

struct TensorStatistics {
  std::string name;
  /// What int8 should cover, which may leave out rare values.
  Range range;
  /// One for each index of the axis that findChannelAxes() gives, or none.
  std::vector<float> channelMagnitudes, channelMeans;
  /// NVIDIA's tables, TensorRT's caches and tables of version 1 have none.
  std::optional<Measurement> measured;
  ChannelSpread spread;
  /// Equalisation sets these two, and no table holds them. How much finer an ordinary channel's
  /// steps have become, and the relative error that rounding the tensor should make in the outputs.
  double magnification = 1;
  std::optional<double> outputError;

  bool operator==(const TensorStatistics &) const = default;
};

struct ModelRecord {
  /// For messages only.
  std::string file;
  std::string fingerprint;
};

constexpr char kNvidiaMethod[] = "NVIDIA JSON";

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
