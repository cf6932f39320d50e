// Carries out a partition.
#pragma once

#include "partition/Partition.h"

namespace dlac {

struct HostGraph {
  /// The CPU's nodes, and the calls of the subgraphs. It has the ports of the whole graph, with
  /// the inputs in the forms that the accelerator chose.
  std::unique_ptr<Graph> graph;
  /// For each subgraph, the description of the node that stands for its work.
  std::vector<std::string> callNames;
};

/// Hands each subgraph to the accelerator, as a graph of its own.
HostGraph splitGraph(const Graph &graph, const Partition &partition, Accelerator &accelerator,
                     PassManager &passes);

} // namespace dlac
