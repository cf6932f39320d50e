// How the operators of ir/ops/integer are computed.
#pragma once

#include "ir/ops/integer/IntegerLayers.h"
#include "kernels/Plan.h"
#include "kernels/Pointwise.h"

namespace dlac {

bool isFixedPointwise(const Node &node);
Formula fixedPointFormula(const Node &node, ArrayRef<Formula> operands);

/// With an `epilogue`, the node's operands 3 and 4 are its multipliers and exponents: one of each
/// for all channels or for every one.
Plan planIntegerSums(const IntegerConvOp &op, const Node &node, const RequantizeOp *epilogue);
Plan planIntegerSums(const IntegerMatMulOp &op, const Node &node, const RequantizeOp *epilogue);

std::optional<Plan> planIntegerNode(const Node &node);

} // namespace dlac
