// How a tensor's range is fitted into fp16's. Calibration tries the very scales that the compiler
// will choose.
#pragma once

#include "analysis/Measurement.h"
#include "ir/Graph.h"

namespace dlac {

/// The power of two by which to divide a tensor of this magnitude before it is stored in fp16: 1 if
/// it fits as it is, with room for data somewhat past the samples.
double halfScaleFor(double magnitude);

/// Whether the value only ever reaches a Softmax, an Exp or a Sigmoid, through sums and moves. To
/// those, -65504 is as good as a mask of -1e9 or -inf.
bool feedsOnlyExponentials(const Value &value);

/// Whether calibration saw such a mask in it, which may saturate.
bool holdsMask(const Value &value);

} // namespace dlac
