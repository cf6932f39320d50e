// How a tensor's range is fitted into fp16's. Calibration tries the very scales that the compiler
// will choose.
#pragma once

#include "analysis/Measurement.h"
#include "ir/Graph.h"

namespace dlac {

/// The power of two by which to divide a tensor of this magnitude before it is stored in fp16: 1 if
/// it fits as it is, with room for data somewhat past the samples.
double halfScaleFor(double magnitude);

/// Whether -65504 serves the value's users as well as a mask of -1e9 or -inf. That is so if it only
/// reaches a Softmax, an Exp or a Sigmoid, through sums and moves. With `isNegative`, all that is
/// huge in it is negative and not all of it is huge, so that a search for the largest will do too.
bool mayClampMask(const Value &value, bool isNegative);

/// Whether calibration saw such a mask in it.
bool holdsMask(const Value &value);

/// A position bias stays above this, and a mask does not.
constexpr double kShallowestMask = -1000;

} // namespace dlac
