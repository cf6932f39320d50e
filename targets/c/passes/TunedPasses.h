// The fast path's passes. Each says whether it changed the graph.
#pragma once

#include "analysis/Demands.h"
#include "targets/c/ir/Cpu.h"
#include "targets/c/ir/HeldImages.h"

namespace dlac::tuned {

bool reorderPools(Graph &graph);
bool lowerImages(Graph &graph, const Demands &demands, const CpuModel &cpuModel, HeldImages &held);
bool fusePrologues(Graph &graph);
bool lowerMatMuls(Graph &graph, const Demands &demands, const CpuModel &cpuModel);
bool vectorizeActivations(Graph &graph);

} // namespace dlac::tuned

namespace dlac::c {

/// The pass that a graph with loops needs before its storage is planned.
bool separateLoopState(Graph &graph);

} // namespace dlac::c
