// ArgMax, TopK and NonMaxSuppression choose by rank, and the least rounding decides a near tie the
// other way. Such a choice is right if it is the one that scores within their bound give.
#pragma once

#include "verify/NetworkBounds.h"

namespace dlac {

/// The float model's outputs when it ranks the program's scores, wherever those are within their
/// bound. An output that depends on no ranking is empty. `shown` gives the program's result for a
/// value, or null.
Tensors evaluateWithProgramsScores(const Graph &reference, ArrayRef<Tensor> inputs,
                                   const NetworkBounds &bounds,
                                   llvm::function_ref<const Tensor *(const Value &)> shown,
                                   const RunOptions &options);

} // namespace dlac
