// A scale for each channel, on hardware that has one for each tensor.
#pragma once

#include "quant/Layers.h"
#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Magnifies each channel towards its tensor's range in the weights before it, and takes that back
/// in the weights after it. The statistics follow. A value that changes loses its name, and has
/// Measurement::original instead.
bool equalizeChannels(Graph &graph, quant::StatisticsByValue &statistics, int64_t sampleCount,
                      const Settings &settings);

} // namespace dlac::nvdla::backend
