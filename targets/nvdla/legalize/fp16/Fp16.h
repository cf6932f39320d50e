// Fits a float graph into fp16's range and digits, and finds the nodes for which that fails.
#pragma once

#include "ir/Builder.h"
#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// Clamps a mask such as -1e9 to fp16's range, where only an exponential sees it.
Value *clampMask(Node &node, Builder &builder);
/// Keeps a logarithm from the zeros that fp16 makes of a sigmoid, a softmax or a tiny constant.
Value *protectLogarithm(Node &node, Builder &builder);
/// Takes a mean without its sum, and a variance without E[x^2] - E[x]^2.
Value *stabilizeMoments(Node &node, Builder &builder);

/// Takes out what rounding left of a mean, which a small variance would magnify.
bool centreTwice(Graph &graph);

/// Lets a port take a measured input's large means off, and adds them back as late as it can.
bool centreInputs(Graph &graph);

/// Stores each measured tensor that is too large or too small as a multiple of a power of two.
bool rescaleTensors(Graph &graph, bool mayScaleInputs, bool hasFallback);

/// Computes powers, products and exponentials relative to their largest operand, up to the root,
/// ratio or logarithm that brings them back into range.
bool useBlockFloats(Graph &graph);

/// No operand or result is a tensor that the hardware's numbers cannot be trusted with.
Constraint keepsItsNumbers(const Hardware &hardware);

} // namespace dlac::nvdla::backend
