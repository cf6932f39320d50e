// A transformer adds dozens of small branches to one tensor, which a norm reads before each.
#pragma once

#include "ir/Builder.h"

namespace dlac::nvdla::backend {

struct ResidualSum {
  /// The position of the operand that a layer computes for this sum alone.
  size_t branch = 0;
  /// What a norm reads. The other operand is this, or this times `units`.
  Value *stream = nullptr, *units = nullptr;
};

std::optional<ResidualSum> residualSumOf(const Node &node);

/// Whether a norm reads the value, in its own units or in those of a constant.
bool isNormalizedNext(const Value &value);

/// The stream starts as Concat(class token, patches) + positions. As Concat(constant, patches +
/// positions), the sum is part of the patches' layer, and they are rounded once.
Value *addBeforeJoining(Node &node, Builder &builder);

/// Adds what the rounding of each sum took to the next branch, as in compensated summation. The
/// errors that still add up are those of the branches' finer steps.
bool carryRemainders(Graph &graph);

} // namespace dlac::nvdla::backend
