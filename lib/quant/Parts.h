// Tensors whose parts may differ so much in size that each needs a scale of its own.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::quant {

/// Whether scaling parts of the operand by positive factors scales the same parts of the result,
/// and no more. For a pooling, a reduction or a resize, they lie along axes that it leaves alone.
bool passesScales(const Node &node);
/// Whether it is a layer whose measured result has unequal parts that it only hands on, like the
/// matrix that turns a box's centre and size into corners and leaves the scores as they are.
bool relaysParts(const Node &node);
/// Whether a small part of an operand may be all that a part of the result is made of.
bool keepsPartsApart(const Node &node);

/// Whether nodes that pass lead from the value to an output of the graph.
bool leadsToOutput(const Value &value,
                   llvm::function_ref<bool(const Node &)> passes = passesScales);

/// Runs of indices along an axis, large and small by turns.
struct UnequalParts {
  int64_t axis = 0;
  Ints starts;
  /// The largest magnitude in the small ones.
  double smallSize = 0;
};

/// The parts that the value's measured extremes show, whatever made them.
std::optional<UnequalParts> findUnequalParts(const Value &value);

/// For each kernel of a layer with weights, the largest result to be expected from operands of this
/// magnitude. Empty for another node.
std::vector<double> kernelSizes(const Node &node, double operandMagnitude);

} // namespace dlac::quant
