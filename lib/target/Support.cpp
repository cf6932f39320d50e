#include "target/Support.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace dlac {
namespace {

/// A constraint that asks for a fixed size where there is none has found its violation.
std::string violationOf(const Constraint &constraint, const Node &node) {
  try {
    return constraint.violation(node);
  } catch (const Error &error) {
    return error.what();
  }
}

/// In execution order.
std::vector<NodeReasons> findUnsupportedNodes(const Graph &graph,
                                              ArrayRef<OperatorSupport> operators) {
  std::vector<NodeReasons> found;
  for (const Node &node : graph.nodes())
    if (std::vector<std::string> reasons = reasonsAgainst(node, operators); !reasons.empty())
      found.push_back({node.describe(), std::move(reasons)});
  return mergedByName(found);
}

} // namespace

std::vector<std::string> reasonsAgainst(const Node &node, ArrayRef<OperatorSupport> operators) {
  const auto *support = llvm::find_if(
      operators, [&](const OperatorSupport &entry) { return entry.op == node.op().name(); });
  if (support == operators.end())
    return {text("the target has no ", node.op().name(), " operation")};
  std::vector<std::string> reasons;
  for (const Constraint &constraint : support->constraints)
    if (std::string violation = violationOf(constraint, node);
        !violation.empty() && !llvm::is_contained(reasons, violation))
      reasons.push_back(std::move(violation));
  for (const auto &region : node.regions())
    for (const NodeReasons &inner : findUnsupportedNodes(*region, operators))
      reasons.push_back(reasonLine(inner));
  return reasons;
}

std::vector<NodeReasons> mergedByName(ArrayRef<NodeReasons> entries) {
  std::vector<NodeReasons> merged;
  llvm::StringMap<size_t> positions;
  for (const NodeReasons &entry : entries) {
    const auto [position, isNew] = positions.try_emplace(entry.name, merged.size());
    if (isNew)
      merged.push_back({entry.name});
    std::vector<std::string> &reasons = merged[position->second].reasons;
    for (const std::string &reason : entry.reasons)
      if (!llvm::is_contained(reasons, reason))
        reasons.push_back(reason);
  }
  return merged;
}

std::string reasonLine(const NodeReasons &entry) {
  return text(entry.name, ": ", joined(entry.reasons, "; "));
}

void checkSupport(const Graph &graph, const Target &target, const CompileOptions &options) {
  std::string list;
  for (const NodeReasons &entry : findUnsupportedNodes(graph, target.operators(options)))
    list += "\n  " + reasonLine(entry);
  if (!list.empty())
    refuse("these nodes are not supported by the ", target.name(), " target:", list,
           target.name() == "c" ? "\nChange them in the model."
           : options.hasFallback
               ? "\nRun the whole model with --target c."
               : "\nRun them on the CPU with --fallback c, or the whole model with --target c.");
}

CompileOptions withDefaults(CompileOptions options, const Target &target) {
  for (const TargetOption &option : target.options())
    options.targetOptions.emplace(option.name, option.defaultValue);
  return options;
}

} // namespace dlac
