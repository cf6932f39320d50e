// The layers that the RTL of the scalable configurations computes rightly in image mode. The bounds
// of its faults are in docs/boards.md.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// These take a convolution that reads an image.
bool suitsImageMode(const Layer &layer, const Hardware &hardware);

/// Appends columns of zeros to a kernel whose last, partial step the RTL would miscount. The step
/// is then whole, and takes no longer.
void padKernelForImageMode(Layer &layer, const Hardware &hardware);

/// The data banks that pixels may use, where one row takes this many entries.
int64_t mostImageBanks(int64_t sliceEntries, const Hardware &hardware);

} // namespace dlac::nvdla::backend
