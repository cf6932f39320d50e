// Chains of pointwise operators, computed in one loop with no tensors in between.
#pragma once

#include "kernels/Plan.h"

namespace dlac::c {

/// Its region holds pointwise nodes of one shape, takes the operands and has one output.
struct PointwiseLoopOp {
  static constexpr char kName[] = "pointwise_loop";

  void fields(FieldVisitor &) {}
  Types infer(const Operands &in) const;
};

/// Moves every pointwise node into a PointwiseLoopOp, together with the pointwise producers of its
/// shape that nothing else needs.
bool fusePointwise(Graph &graph);

Plan planPointwiseLoop(const Node &node);

} // namespace dlac::c
