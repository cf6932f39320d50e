// What a calibration table says about the data that it was measured on.
#pragma once

#include "ir/Graph.h"
#include "quant/Table.h"

#include <llvm/ADT/StringMap.h>

namespace dlac {

class CalibrationData {
public:
  /// It knows nothing unless the path names a file: compiling has used a pipe up. The graph is as
  /// it was imported.
  CalibrationData(StringRef tablePath, const Graph &graph);

  /// Null if the table lacks the value.
  const quant::TensorStatistics *find(const Value &value) const;
  std::optional<double> rootMeanSquareOf(const Value &value) const;

  /// The largest relative error that clipping a tensor of the float model to its range would make.
  double largestExcess(const Graph &graph, ArrayRef<Tensor> inputs, int threads) const;
  /// Whether an input is so much smaller than the samples that their sizes say nothing about it.
  bool dwarfs(const Graph &graph, ArrayRef<Tensor> inputs) const;
  /// Whether the inputs, and all that follows from them, are like the samples.
  bool covers(const Graph &graph, ArrayRef<Tensor> inputs, int threads) const;

  /// An excess that hardly shows beside int8's rounding.
  static constexpr double kNegligibleExcess = 0.02;

private:
  llvm::StringMap<quant::TensorStatistics> tensors_;
};

/// The extremes, where the table has them, since its range may have been drawn or edited too tight.
quant::Range seenRange(const quant::TensorStatistics &tensor);

} // namespace dlac
