// The attributes of sliding windows, for the rules of other families that have them.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"
#include "ir/ops/Window.h"

namespace dlac::importer {

/// Strides, dilations and explicit pads, with their defaults.
Window readWindow(NodeImport &n, Ints kernel);

/// Conv and AveragePool with the node's attributes, on other operands than its own.
Value *convolve(NodeImport &n, Value *x, Value *weights, Value *bias);
Value *averagePool(NodeImport &n, Value *x);

} // namespace dlac::importer
