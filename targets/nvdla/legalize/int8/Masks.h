// A mask that is known only at run time is 0 where a logit counts, and far below 0 elsewhere. How
// far makes no difference, so int8 holds it with a range that just suffices, and saturates.
#pragma once

#include "ir/Builder.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::nvdla::backend {

/// Rewrites a choice between calibrated logits and a number far below them as a sum with a mask.
Value *turnChoiceIntoMask(Node &node, Builder &builder);

/// Which operand is a computed mask, if the node adds one to a tensor of the result's shape.
std::optional<size_t> maskIndexOf(const Node &node);

/// Whether floats round the logits away beside the mask, so that a row which it covers throughout
/// has equal scores. Otherwise such a row has the scores that it would have without a mask.
bool swallowsLogits(const Value &mask);

/// Gives the mask the range -depth..0, and what it is computed from exact parameters. Fails if it
/// is no input and no multiple of zeros and ones, or if anything but `sums` reads it.
bool narrowMask(Value &mask, double depth, const llvm::DenseSet<const Node *> &sums);

} // namespace dlac::nvdla::backend
