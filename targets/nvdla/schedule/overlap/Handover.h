// What a convolution gains from the one before it, in another layer: it is fetched meanwhile, or it
// finds its input in the convolution buffer.
#pragma once

#include "targets/nvdla/Settings.h"
#include "targets/nvdla/schedule/Cost.h"

namespace dlac::nvdla::backend {

/// A layer's first or last tile.
struct ConvEnd {
  ConvEnd(const Layer &layer, const ConvPlan &plan, Span lanes, const ConvTiles &tile,
          const CostModel &cost, const ChunkSize &largest, const WeightBytes &weights);

  Box input;
  /// In their owners. The reads are the input, the steps' operands and computed weights.
  Box output;
  SmallVector<Box, 2> reads;
  int64_t dataBanks = 0, weightBanks = 0;
  /// The buffer holds the input as it is in memory, without padding and with all its rows.
  bool holdsPlainInput = false;
  /// NVIDIA verifies the reuse of an input only if these stay the same: each axis's kernel size,
  /// stride, dilation and padding, and the format and the memory of the weights.
  std::array<int64_t, 12> settingsToKeep{};
  ConvTimes times, timesWithInput;
};

struct Handover {
  int64_t savedCycles = 0;
  bool reusesInput = false;
};

Handover handOver(const ConvEnd &before, const ConvEnd &after, const Settings &settings);

/// Applies that to each tile from `first` on and the one before it.
void joinConvolutions(Schedule &schedule, size_t first, const Settings &settings);

} // namespace dlac::nvdla::backend
