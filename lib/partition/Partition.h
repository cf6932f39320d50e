// Decides which nodes run on an accelerator. docs/fallback.md explains the rules.
#pragma once

#include "target/Accelerator.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

/// Nodes that make one trip to the device.
struct Subgraph {
  std::vector<const Node *> nodes;
  /// The values that pass in and out. Weights do not: see isWeight.
  std::vector<const Value *> inputs, outputs;
};

/// The CPU's nodes run first, and then the subgraph.
struct Stage {
  std::vector<const Node *> cpuNodes;
  Subgraph subgraph;
};

struct Partition {
  /// In execution order. The subgraph of the last one is empty, and no other is.
  std::vector<Stage> stages;
  /// Why each of the CPU's nodes is there.
  llvm::DenseMap<const Node *, std::vector<std::string>> reasons;
};

/// A constant, or a dequantised one. Each side that needs it has its own copy, so the node that
/// dequantises it is in no stage, and a target that keeps such nodes must accept them.
bool isWeight(const Value &value);

Partition partitionGraph(const Graph &graph, ArrayRef<OperatorSupport> operators,
                         const AcceleratorCosts &costs);

} // namespace dlac
