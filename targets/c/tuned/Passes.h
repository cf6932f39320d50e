// The fast path's passes. Each says whether it changed the graph.
#pragma once

#include "analysis/Demands.h"
#include "targets/c/tuned/HeldImages.h"
#include "targets/c/tuned/Machine.h"

namespace dlac::tuned {

bool reorderPools(Graph &graph);
bool lowerImages(Graph &graph, const Demands &demands, const Machine &machine, HeldImages &held);
bool fusePrologues(Graph &graph);
bool lowerMatMuls(Graph &graph, const Demands &demands, const Machine &machine);
bool vectorizeActivations(Graph &graph);

} // namespace dlac::tuned
