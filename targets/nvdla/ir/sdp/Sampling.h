// A LUT's function at many points at once.
#pragma once

#include "targets/nvdla/ir/sdp/Lut.h"

namespace dlac::nvdla::backend {

/// The same as calling its function on each, but a function that is a graph is run only once.
std::vector<double> sampleAt(const LutFunction &lutFunction, ArrayRef<double> points);

} // namespace dlac::nvdla::backend
