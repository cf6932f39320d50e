// Divides a layer's output into tiles, and works back to what each tile reads.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// Winograd mode computes whole blocks of this many rows and columns, and at least two of them.
constexpr int64_t kWinogradBlock = 4;

/// A tile along one axis. Spans count from the corners of the layer's boxes.
struct AxisTile {
  /// What the head reads.
  ReceptiveField head;
  /// What the steps work on, with the pooling's padding.
  ReceptiveField middle;
  Span output;
};

/// For a layer that puts the model over its budget of operations.
[[noreturn]] void refuseOperations(const Layer &layer);

/// Tiles of at most the plan's rows and columns. None crosses from one image into the next.
std::vector<AxisTile> tileRows(const Layer &layer, const ConvPlan &plan);
/// Of only these rows of the output.
std::vector<AxisTile> tileRows(const Layer &layer, const ConvPlan &plan, Span rows);
std::vector<AxisTile> tileColumns(const Layer &layer, const ConvPlan &plan);

/// The widest output that the layer's pooling, if any, leaves to one tile.
int64_t mostPooledColumns(const Layer &layer);

/// The tiles of a layer that has no convolution.
ConvPlan streamTiles(const Layer &layer);

/// The engines ignore the strides of a cube of one pixel. A tile of such a box that is one pixel
/// must therefore be one atom too.
bool hasStridedPixels(const Box &box);
/// Whether that is so for what this tile's SDP and PDP read or write.
bool needsSingleAtoms(const Layer &layer, const AxisTile &rows, const AxisTile &columns);

} // namespace dlac::nvdla::backend
