// What onni says about a graph before it runs it.
#pragma once

#include "ir/Graph.h"

namespace dlac {

/// Level 1 gives memory, 2 the operators, 3 their counts and 4 the memory map. Each line starts
/// with its level, as in "[v1] ".
void printStatistics(const Graph &graph, int64_t level, llvm::raw_ostream &os);

} // namespace dlac
