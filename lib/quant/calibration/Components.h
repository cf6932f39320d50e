// The few directions in which a tensor's channels vary together most.
#pragma once

#include "quant/Table.h"

namespace dlac::quant {

/// ChannelSpread::loadings for pixels given as [pixel][channel]. Empty if they are too few to say.
std::vector<int8_t> principalLoadings(ArrayRef<float> pixels, size_t channels);

} // namespace dlac::quant
