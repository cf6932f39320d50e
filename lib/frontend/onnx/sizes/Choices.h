// Axes that only the run knows. The node is imported once for each set of them, and the run
// branches.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

using RuleFunction = Results (*)(NodeImport &n);

/// For an input that lists axes of a tensor of this rank, in an order that does not matter.
Results forEachSetOfAxes(NodeImport &n, size_t index, int64_t rank, RuleFunction rule,
                         bool mayRepeat = false);

/// bool[rank, count]: whether each entry of a list of axes names each axis. The run fails at an
/// entry that is out of range, or that stands twice and may not.
Value *matchAxes(NodeImport &n, Value *axes, int64_t rank, bool mayRepeat = false);

} // namespace dlac::importer
