// Schedules layers that take turns, and moves their rolling buffers along.
#pragma once

#include "targets/nvdla/schedule/Schedule.h"

namespace dlac::nvdla::backend {

/// All layers in their order. One that is in no cascade counts as a cascade of its own.
std::vector<ArrayRef<Layer>> cascadesOf(const Network &network);

/// Adds the tiles of these layers, each joined to the one before, but not their prefetches.
void scheduleCascade(const Network &network, ArrayRef<Layer> layers, int64_t stripeCount,
                     const Settings &settings, Schedule &schedule);

} // namespace dlac::nvdla::backend
