// Turns the nodes of a graph into the statements that compute them.
#pragma once

#include "targets/c/emit/Statements.h"

namespace dlac::c {

/// Whether the code tells the harness about each layer: for `verify` and `bench`.
enum class Probes { None, EachLayer };

/// Writes all the nodes, and copies the results that were not computed in the caller's buffers.
/// Layers are numbered by their position in the graph.
void writeLayers(const Graph &graph, const NodePlans &plans, Probes probes, Statements &out);

} // namespace dlac::c
