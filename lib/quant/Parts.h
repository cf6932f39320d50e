// Tensors whose parts may differ so much in size that each needs a scale of its own.
#pragma once

#include "ir/Graph.h"

namespace dlac::quant {

/// Whether scaling parts of the operand by positive factors scales the same parts of the result,
/// and no more. For a pooling or a resize, the parts are channels.
bool passesScales(const Node &node);

/// Whether such nodes, or with `throughAnyElementwise` those too, lead from the value to an output.
bool leadsToOutput(const Value &value, bool throughAnyElementwise = false);

/// For each kernel of a layer with weights, the largest result to be expected from operands of this
/// magnitude. Empty for another node.
std::vector<double> kernelSizes(const Node &node, double operandMagnitude);

} // namespace dlac::quant
