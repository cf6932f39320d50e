// From the graph to the machine IR.
#pragma once

#include "target/Target.h"
#include "targets/nvdla/Settings.h"

namespace dlac::nvdla::backend {

/// What can be lowered for this hardware, whatever its size.
std::vector<OperatorSupport> supportedOperators(const Hardware &hardware);

/// Fills an empty network. Every node keeps the constraints.
void lowerGraph(const Graph &graph, const Settings &settings, Network &network);

} // namespace dlac::nvdla::backend
