// Ports with a scale and an offset: real = stored * scale + offset, in any precision. The graph
// holds them as core nodes at its boundary, so it computes the same on any target, and lowering
// takes those nodes into the port. Add them after the last simplification, which would fold them.
#pragma once

#include "ir/Graph.h"
#include "loadable/PortScale.h"

namespace dlac::nvdla::backend {

/// Scales or offsets for the value: one for all of it, or one for each index along the axis.
Tensor alongAxis(const Value &value, int64_t axis, ArrayRef<float> numbers);

/// Returns the stored numbers, (input - offsets) / scales. Every node that read the input now reads
/// those, so the caller must make up for it. The tensors are f32, have the input's rank and are
/// broadcast. No scale is 0.
Value *scaleInput(Graph &graph, Value *input, const Tensor &scales, const Tensor &offsets = {});

/// Makes the output `stored * scales + offsets`, which takes the name of the value that it was.
void scaleOutput(Graph &graph, size_t index, Value *stored, const Tensor &scales,
                 const Tensor &offsets = {});

/// Whether one of these two added the node. The device never computes it, so it keeps no
/// constraint.
bool isPortScale(const Node &node);

/// A port without the nodes that belong to it.
struct PeeledPort {
  /// What its buffer holds.
  const Value *stored = nullptr;
  /// For the elements in row-major order.
  PortScale scale;
  SmallVector<const Node *, 2> nodes;
};

PeeledPort peelInput(const Value &input);
PeeledPort peelOutput(const Value &output);

} // namespace dlac::nvdla::backend
