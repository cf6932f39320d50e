// The whole road from a graph to a loadable.
#pragma once

#include "targets/nvdla/output/Emit.h"

namespace dlac::nvdla::backend {

struct Compiled {
  Settings settings;
  /// It says where the ports' elements lie, and what each layer is.
  std::unique_ptr<Network> network;
  Schedule schedule;
  Emitted emitted;
};

/// Every node keeps the constraints.
Compiled buildLoadable(const Graph &graph, const Settings &settings, PassManager &passes);

} // namespace dlac::nvdla::backend
