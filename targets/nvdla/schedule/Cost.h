// The compiler's one cost model. It prices each tile alone, in closed form, as what the tile adds
// to the time under the bare-metal driver. The simulator has an estimate of its own; docs/cycles.md
// describes both.
#pragma once

#include "targets/nvdla/schedule/ConvBuffer.h"

namespace dlac::nvdla::backend {

struct Schedule;

/// Tiles at one position of a convolution, one for each of some chunks of kernels.
struct ConvTiles {
  int64_t count = 1;
  Span kernels;
  const AxisTile &rows, &columns;
  bool reusesWeights = false;
  /// The tile of kernel 0 is the layer's first, so nothing hides its fetches.
  bool isFirstPosition = false;
  bool reusesInput = false;
};

/// What one tile of a convolution's largest chunk takes.
struct ConvTimes {
  /// Cycles of the multipliers and the SDP, and from its enable to the next one's if nothing
  /// overlaps.
  double busy = 0, alone = 0;
  /// Cycles of fetching the input, one group of kernels, all that the first step needs, and of all
  /// transfers.
  double input = 0, groupWeights = 0, fill = 0, traffic = 0;
  /// Cycles from an enable to the first element, and of waiting for each later group's weights.
  double fillDelay = 0, stall = 0;
  /// Cycles for which it still runs once all its weights are there.
  double meanwhile = 0;
  /// The share of their banks that the input takes, a group of kernels, and the weights that it
  /// holds to its end.
  double inputShare = 0, groupShare = 0, heldShare = 0;

  /// What it adds if it is fetched into the banks that another tile has to spare.
  double cyclesBehind(const ConvTimes &before) const;
};

/// Prices the tiles of one layer.
class CostModel {
public:
  /// The hardware is at the layer's precision. Both must outlive the model. Without `overlaps`,
  /// each tile waits for the one before.
  CostModel(const Layer &layer, const Hardware &hardware, bool overlaps);

  ConvTimes convolutionTimes(const ConvPlan &plan, const ChunkSize &largest,
                             const WeightBytes &weights, const ConvTiles &tiles) const;
  /// Each chunk pays its share of what the layer's largest one takes.
  int64_t convolutionCycles(const ConvPlan &plan, const ChunkSize &largest,
                            const WeightBytes &weights, const ConvTiles &tiles) const;
  /// Of tiles that have no convolution, given all their atoms before and after pooling.
  int64_t streamCycles(int64_t inputAtoms, int64_t outputAtoms, int64_t tiles = 1) const;
  /// What a pass of such tiles adds: its last writes, and the driver's turn before the next.
  int64_t passCycles() const;

  /// The same for a pass between other memories than the layer's.
  CostModel between(Location from, Location to) const;

  /// What the PDP takes for each byte of a prefetch, and besides for each of its operations.
  static double prefetchCyclesPerByte(const Hardware &hardware);
  static int64_t prefetchStartUp(const Hardware &hardware);
  /// What a choice must gain to be worth so many tiles. Each takes descriptors, and NVIDIA's
  /// firmware rewrites all its registers.
  static int64_t burden(int64_t tiles);
  /// Likewise for tiles that take so many cycles in all, and are programmed while others run.
  static int64_t overlappedBurden(int64_t tiles, int64_t cycles);
  /// Of a node that is not lowered yet, as one tile that keeps every multiplier busy.
  static int64_t nodeCycles(const Node &node, const Hardware &hardware);

private:
  /// The bytes that pass each memory port.
  struct Traffic;

  /// Of the steps' operands and the result.
  Traffic storeTraffic(int64_t middleAtoms, int64_t outputAtoms) const;
  /// What memory makes the steps, the pooling and the store take.
  double storeCycles(int64_t inputAtoms, int64_t middleAtoms, int64_t outputAtoms) const;

  const Layer &layer_;
  const Hardware &hardware_;
  bool overlaps_;
  double cyclesPerAtom_ = 0;
  int sourceBytesPerCycle_ = 0;
  int64_t perElementOperands_ = 0;
  Location inputMemory_, outputMemory_, weightMemory_ = Location::Dram;
};

/// What the driver takes to load lookup tables.
int64_t tableCycles(const Schedule &schedule);
/// What no tile pays for: the driver's checks, the first tile's registers, and lookup tables.
int64_t setUpCycles(const Schedule &schedule, const Hardware &hardware);

} // namespace dlac::nvdla::backend
