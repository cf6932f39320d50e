// Unrolls loops for a target that has none, in such a way that a calibration table has ranges for
// the tensors of their bodies. Each of those has one range for all steps, so a table serves any
// number of them.
#pragma once

#include "ir/Graph.h"

namespace dlac::quant {

/// Why the LoopOp cannot be unrolled, or empty.
std::string unrollingObstacle(const Node &loop);

/// Takes a simplified graph and leaves one. Says whether it changed it.
bool unrollLoops(Graph &graph);

/// Whether unrolling gave a value this name, as its key in a table. The model has no such tensor.
bool isOnlyKey(StringRef name);

} // namespace dlac::quant
