// Holds a graph's nodes to a target's constraints.
#pragma once

#include "target/Target.h"

namespace dlac {

struct NodeReasons {
  /// As Node::describe gives it.
  std::string name;
  std::vector<std::string> reasons;
};

/// How the node breaks each constraint that it breaks, and which nodes of its regions break one.
std::vector<std::string> reasonsAgainst(const Node &node, ArrayRef<OperatorSupport> operators);

/// Lists each node of the model once, however many it has become, and each of its reasons once.
std::vector<NodeReasons> mergedByName(ArrayRef<NodeReasons> entries);

/// "Conv 'stem': one reason; another"
std::string reasonLine(const NodeReasons &entry);

/// Refuses, with every unsupported node of the model, unless the target takes them all.
void checkSupport(const Graph &graph, const Target &target, const CompileOptions &options);

/// The options with the default of each of the target's own that is missing.
CompileOptions withDefaults(CompileOptions options, const Target &target);

} // namespace dlac
