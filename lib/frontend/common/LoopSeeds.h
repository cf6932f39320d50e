#pragma once

#include "ir/Graph.h"

namespace dlac::importer {

/// Rules put a SeedOp wherever they draw. This gives each trip of a loop a seed of its own instead,
/// made from the seed outside and the number of the trip.
void varySeedsInLoops(Graph &graph);

} // namespace dlac::importer
