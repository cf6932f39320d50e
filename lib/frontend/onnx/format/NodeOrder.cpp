// Puts a graph's nodes in an order of execution.
#include "frontend/onnx/format/Model.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>

namespace dlac::importer {
namespace {

constexpr size_t kNoNode = SIZE_MAX;

/// For each node, the nodes whose results it needs.
using Dependencies = std::vector<SmallVector<size_t, 2>>;

llvm::DenseMap<StringRef, size_t> findDefinitions(const OnnxGraph &graph) {
  llvm::DenseMap<StringRef, size_t> definitions;
  const auto define = [&](StringRef name, size_t node) {
    if (!name.empty() && !definitions.try_emplace(name, node).second)
      refuse("the name ", quoted(name), " is defined more than once");
  };
  for (const ModelPort &input : graph.inputs)
    define(input.name, kNoNode);
  for (const auto &[name, tensor] : graph.initializers)
    define(name, kNoNode);
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    for (const std::string &name : graph.nodes[node].outputs)
      define(name, node);
  return definitions;
}

Dependencies findDependenciesAndCaptures(OnnxGraph &graph) {
  const llvm::DenseMap<StringRef, size_t> definitions = findDefinitions(graph);
  Dependencies dependencies(graph.nodes.size());
  llvm::SetVector<StringRef> captures;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const StringRef name : namesUsedBy(graph.nodes[node])) {
      const auto found = definitions.find(name);
      if (found == definitions.end())
        captures.insert(name);
      else if (found->second != kNoNode)
        dependencies[node].push_back(found->second);
    }
  }
  for (const ModelPort &output : graph.outputs)
    if (!definitions.count(output.name))
      captures.insert(output.name);
  for (const StringRef name : captures)
    if (!name.empty())
      graph.captures.push_back(name.str());
  return dependencies;
}

} // namespace

SmallVector<StringRef> namesUsedBy(const OnnxNode &node) {
  SmallVector<StringRef> names(node.inputs.begin(), node.inputs.end());
  for (const Attribute &attribute : node.attributes)
    if (attribute.graph)
      names.append(attribute.graph->captures.begin(), attribute.graph->captures.end());
  return names;
}

// A depth-first walk with a stack of its own, since a chain can be longer than the call stack.
void orderNodes(OnnxGraph &graph) {
  enum class State : uint8_t { Waiting, Open, Placed };
  Dependencies unvisited = findDependenciesAndCaptures(graph);
  std::vector<State> states(graph.nodes.size(), State::Waiting);
  std::vector<OnnxNode> ordered;
  ordered.reserve(graph.nodes.size());
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    if (states[root] == State::Placed)
      continue;
    for (SmallVector<size_t> stack{root}; !stack.empty();) {
      const size_t node = stack.back();
      states[node] = State::Open;
      if (unvisited[node].empty()) {
        states[stack.pop_back_val()] = State::Placed;
        ordered.push_back(std::move(graph.nodes[node]));
        continue;
      }
      const size_t needed = unvisited[node].pop_back_val();
      if (states[needed] == State::Open)
        refuse("the graph has a cycle: ", graph.nodes[node].describe(), " needs the result of ",
               graph.nodes[needed].describe(), ", which waits for it");
      if (states[needed] == State::Waiting)
        stack.push_back(needed);
    }
  }
  graph.nodes = std::move(ordered);
}

} // namespace dlac::importer
