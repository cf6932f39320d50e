// Adds the tiles of one layer to a schedule.
#pragma once

#include "targets/nvdla/schedule/Cost.h"
#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

struct LayerScheduler {
  const Network &network;
  const Layer &layer;
  const Settings &settings;
  Schedule &schedule;
  /// Of the layer's output. Only a layer that can run in stripes may have fewer than all.
  const Span rows{0, layer.output.rows.size};
  const size_t firstTile = schedule.tiles.size();
  /// At the layer's precision.
  const Hardware hardware = hardwareOf(layer, settings.hardware);
  const CostModel cost{layer, hardware, settings.uses(Optimization::Overlap)};

  /// Refuses the layer if so many more operations put the model over its budget.
  void requireRoomFor(int64_t operations) const;
  void add(Tile tile) const;
};

void scheduleLayer(const LayerScheduler &scheduler);
/// Copies the layer's input box to its output box, atom by atom.
void scheduleCopy(const LayerScheduler &scheduler);
void scheduleRearrangement(const LayerScheduler &scheduler);
void scheduleWeightPacking(const LayerScheduler &scheduler);

/// Refuses what is too large for one memory.
void requireOneMemory(StringRef what, int64_t bytes, const Hardware &hardware);

} // namespace dlac::nvdla::backend
