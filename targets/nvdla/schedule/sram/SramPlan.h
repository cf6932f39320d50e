// Decides what lies in SRAM, and records that in the network. The layers have their order and
// plans.
#pragma once

#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Puts everything back in DRAM.
void clearSramPlan(Network &network);

/// Chooses the features that lie in SRAM, and the cascades that let more of them fit.
void placeFeaturesInSram(Network &network, const Settings &settings);

/// Afterwards: tiles each convolution for where its data now is, and gives the room that is left to
/// weights that can be fetched ahead. No result changes.
void planConvolutionsForSram(Network &network, const Settings &settings);
/// The same with the convolutions' plans as they are.
void planPrefetchesAgain(Network &network, const Settings &settings);

} // namespace dlac::nvdla::backend
