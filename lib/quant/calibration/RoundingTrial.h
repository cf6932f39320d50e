// Finds the tensors whose rounding to fp16 spoils an output whatever their scale, as when a mean
// cancels or an angle is large. Ranges cannot show that, so the reference tries it on the samples.
#pragma once

#include "ir/Graph.h"
#include "quant/Table.h"

namespace dlac::quant {

class RoundingTrial {
public:
  /// It keeps the first few samples that have the first one's sizes.
  void addSample(const Graph &graph, ArrayRef<Tensor> inputs);

  /// Sets Measurement::needsFp32. Once the nodes that read or write those tensors compute in f32,
  /// what is left is the rounding that any network of this depth gathers.
  void markTensors(CalibrationTable &table, int threads) const;

private:
  std::unique_ptr<Graph> graph_;
  std::vector<Tensors> samples_;
  size_t mostSamples_ = 1;
};

} // namespace dlac::quant
