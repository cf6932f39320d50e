// Sets the measured times of a generated program beside its work and its memory.
#pragma once

#include "targets/c/run/Harness.h"

namespace dlac::c {

/// One layer for each node of the graph. Symbolic sizes count at their bounds.
Profile profileLayers(const Graph &graph, const NodePlans &plans, const Storage &storage,
                      const Timings &timings, int threads);

} // namespace dlac::c
