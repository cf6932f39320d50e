// Holds a graph's nodes to a target's constraints.
#pragma once

#include "target/Target.h"

namespace dlac {

struct NodeReasons {
  /// As Node::describe gives it.
  std::string name;
  std::vector<std::string> reasons;
};

/// How the node breaks each constraint that it breaks, or else which nodes of its regions break
/// one.
std::vector<std::string> reasonsAgainst(const Node &node, ArrayRef<OperatorSupport> operators);

/// Lists each node of the model once, however many it has become, and each of its reasons once.
std::vector<NodeReasons> mergedByName(ArrayRef<NodeReasons> entries);

/// An indented line for each cause, with the count of its nodes and the first few by name. Reasons
/// that differ only in names and numbers have one cause.
std::string listByCause(ArrayRef<NodeReasons> entries);

/// Refuses, with every cause for which a node is unsupported, unless the target takes them all.
void checkSupport(const Graph &graph, const Target &target, const CompileOptions &options);

/// The options with the default of each of the target's own that is missing.
CompileOptions withDefaults(CompileOptions options, const Target &target);

} // namespace dlac
