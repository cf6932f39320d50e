// The compiler's one cost model: a tile takes a fixed start-up, and then as long as its slowest
// engine or its memory traffic. The simulator has an estimate of its own.
#pragma once

#include "targets/nvdla/schedule/ConvBuffer.h"

namespace dlac::nvdla::backend {

/// Tiles at one position of a convolution, one for each of some chunks of kernels.
struct ConvTiles {
  int64_t count = 1;
  Span kernels;
  const AxisTile &rows, &columns;
  bool reusesWeights = false;
};

/// Prices the tiles of one layer.
class CostModel {
public:
  /// The hardware is at the layer's precision. Both must outlive the model.
  CostModel(const Layer &layer, const Hardware &hardware);

  /// Each chunk pays its share of what the layer's largest one takes.
  int64_t convolutionCycles(const ConvPlan &plan, const ChunkSize &largest,
                            const WeightBytes &weights, const ConvTiles &tiles) const;
  /// Of tiles that have no convolution, given all their atoms before and after pooling.
  int64_t streamCycles(int64_t inputAtoms, int64_t outputAtoms, int64_t tiles = 1) const;

  /// The least that so many tiles take.
  static int64_t startUpCycles(int64_t tiles);
  /// Of a node that is not lowered yet, as one tile that keeps every multiplier busy.
  static int64_t nodeCycles(const Node &node, const Hardware &hardware);

private:
  /// With the steps, the pooling and the store that follow the head.
  int64_t busyCycles(int64_t headCycles, int64_t headBytes, int64_t middleAtoms,
                     int64_t outputAtoms) const;
  int64_t multiplierCycles(const ConvPlan &plan, int64_t lanes, int64_t pixels) const;

  const Layer &layer_;
  const Hardware &hardware_;
  double cyclesPerAtom_ = 0;
  int64_t perElementOperands_ = 0;
};

} // namespace dlac::nvdla::backend
