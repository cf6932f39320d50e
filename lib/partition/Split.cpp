#include "partition/Split.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

/// Builds a graph of some of another one's nodes. Weights come along as they are needed.
class GraphCopy {
public:
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();

  Value *bind(const Value *original, Value *copy) {
    copy->name = original->name;
    copy->quantization = original->quantization;
    copy->measured = original->measured;
    return copies_[original] = copy;
  }

  void addInput(const Value *original) { bind(original, graph->addInput({}, original->type())); }

  Value *copyOf(const Value *original) {
    if (Value *known = copies_.lookup(original); known || !original)
      return known;
    assert(isWeight(*original));
    if (original->constant())
      return bind(original, graph->copyConstant(*original));
    addNode(*original->producer());
    return copies_.lookup(original);
  }

  std::vector<Value *> copiesOf(ArrayRef<const Value *> originals) {
    std::vector<Value *> copies;
    for (const Value *original : originals)
      copies.push_back(copyOf(original));
    return copies;
  }

  void addNode(const Node &original) {
    Regions regions;
    for (const auto &region : original.regions())
      regions.push_back(region->clone());
    Node &copy = graph->addNode(original.op(), copiesOf(original.inputs()), std::move(regions));
    copy.origin = original.origin;
    for (auto [from, to] : llvm::zip(original.outputs(), copy.outputs()))
      bind(from, to);
  }

private:
  llvm::DenseMap<const Value *, Value *> copies_;
};

std::unique_ptr<Graph> extract(const Subgraph &subgraph) {
  GraphCopy copy;
  for (const Value *input : subgraph.inputs)
    copy.addInput(input);
  for (const Node *node : subgraph.nodes)
    copy.addNode(*node);
  for (const Value *output : subgraph.outputs)
    copy.graph->addOutput(output->name, copy.copyOf(output));
  return std::move(copy.graph);
}

} // namespace

HostGraph splitGraph(const Graph &graph, const Partition &partition, Accelerator &accelerator,
                     PassManager &passes) {
  GraphCopy host;
  std::vector<std::string> callNames;
  Builder inputBuilder(*host.graph);
  for (auto [input, value] : llvm::zip(graph.inputs(), accelerator.addInputs(graph, inputBuilder)))
    host.bind(input, value);
  for (const Stage &stage : partition.stages) {
    for (const Node *node : stage.cpuNodes)
      host.addNode(*node);
    if (stage.subgraph.nodes.empty())
      continue;
    std::vector<Value *> ports = host.copiesOf(stage.subgraph.inputs);
    Builder builder(*host.graph, {accelerator.name(), text("part ", callNames.size())});
    callNames.push_back(
        accelerator.addSubgraph(extract(stage.subgraph), ports, builder, passes).describe());
    for (auto [original, result] : llvm::zip(stage.subgraph.outputs, ports))
      host.bind(original, result);
  }
  for (const GraphOutput &output : graph.outputs())
    host.graph->addOutput(output.name, host.copyOf(output.value));
  host.graph->eraseDeadCode();
  return {std::move(host.graph), std::move(callNames)};
}

} // namespace dlac
