#include "target/Support.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Regex.h>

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

/// "Conv 'stem': one reason; another"
std::string reasonLine(const NodeReasons &entry) {
  return text(entry.name, ": ", joined(entry.reasons, "; "));
}

/// A reason without its particulars, which are quoted names, shapes and numbers. The digits of a
/// word such as int8 are none.
std::string causeOf(StringRef reason) {
  static const llvm::Regex kParticular(
      R"((^|[^[:alnum:]_])('[^']*'|-?[0-9][-+0-9.ex]*)|(\[[^]]*\]))");
  std::string cause;
  for (SmallVector<StringRef> match; kParticular.match(reason, &match);) {
    cause += text(StringRef(reason.data(), match[0].begin() - reason.begin()), match[1], "*");
    reason = reason.drop_front(match[0].end() - reason.begin());
  }
  return cause + reason.str();
}

struct Cause {
  /// That of its first node.
  std::string reason;
  std::vector<std::string> nodes;
  bool differsByNode = false;
};

/// In the order in which they first occur.
std::vector<Cause> causesOf(ArrayRef<NodeReasons> entries) {
  std::vector<Cause> causes;
  llvm::StringMap<size_t> positions;
  for (const NodeReasons &entry : entries)
    for (const std::string &reason : entry.reasons) {
      const auto [position, isNew] = positions.try_emplace(causeOf(reason), causes.size());
      Cause &cause = isNew ? causes.emplace_back(Cause{reason}) : causes[position->second];
      if (!isNew && cause.nodes.back() == entry.name)
        continue;
      cause.nodes.push_back(entry.name);
      cause.differsByNode |= reason != cause.reason;
    }
  return causes;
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
  if (!reasons.empty())
    return reasons;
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

std::string listByCause(ArrayRef<NodeReasons> entries) {
  constexpr size_t kMostNamesShown = 3;
  std::vector<NodeReasons> lines;
  for (const Cause &cause : causesOf(entries)) {
    const ArrayRef<std::string> nodes = cause.nodes;
    std::string name = joined(nodes.take_front(kMostNamesShown));
    if (nodes.size() > kMostNamesShown)
      name += text(" and ", nodes.size() - kMostNamesShown, " more");
    if (nodes.size() > 1)
      name =
          text(nodes.size(), " nodes (", name, ")", cause.differsByNode ? ", like the first" : "");
    // The causes that the same few nodes have share a line.
    if (!lines.empty() && lines.back().name == name && nodes.size() <= kMostNamesShown)
      lines.back().reasons.push_back(cause.reason);
    else
      lines.push_back({std::move(name), {cause.reason}});
  }
  std::string list;
  for (const NodeReasons &line : lines)
    list += text("  ", reasonLine(line), "\n");
  return list;
}

void checkSupport(const Graph &graph, const Target &target, const CompileOptions &options) {
  const std::string list = listByCause(findUnsupportedNodes(graph, target.operators(options)));
  if (!list.empty())
    refuse("these nodes are not supported by the ", target.name(), " target:\n", list,
           target.name() == "c" ? "Change them in the model."
           : options.hasFallback
               ? "Run the whole model with --target c."
               : "Run them on the CPU with --fallback c, or the whole model with --target c.");
}

CompileOptions withDefaults(CompileOptions options, const Target &target) {
  for (const TargetOption &option : target.options())
    options.targetOptions.emplace(option.name, option.defaultValue);
  return options;
}

} // namespace dlac
