#include "targets/nvdla/ir/sdp/Sampling.h"

#include "analysis/NodeKinds.h"
#include "kernels/Evaluator.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

std::vector<double> sampleAt(const LutFunction &lutFunction, ArrayRef<double> points) {
  std::vector<double> results;
  const auto isElementwiseNode = [](const Node &node) { return isElementwise(node); };
  if (!lutFunction.graph || !llvm::all_of(lutFunction.graph->nodes(), isElementwiseNode)) {
    llvm::transform(points, std::back_inserter(results), lutFunction.function);
    return results;
  }
  const Graph &scalar = *lutFunction.graph;
  const Tensor inputs =
      Tensor::ofFloats({int64_t(points.size())}, std::vector<float>(points.begin(), points.end()));
  Graph graph;
  llvm::DenseMap<const Value *, Value *> copies;
  copies[scalar.inputs().front()] = graph.addInput("x", inputs.type());
  const auto copyOf = [&](const Value *value) {
    return value->constant() ? graph.copyConstant(*value) : copies.lookup(value);
  };
  for (const Node &node : scalar.nodes())
    copies[node.output()] =
        graph.addNode(node.op(), llvm::to_vector<2>(llvm::map_range(node.inputs(), copyOf)))
            .output();
  graph.addOutput("y", copyOf(scalar.outputs().front().value));
  const Tensor outputs =
      evaluateGraph(graph, {inputs}, {.threads = 1}).front().broadcast(inputs.sizes());
  for (int64_t index = 0; index < outputs.elementCount(); ++index)
    results.push_back(outputs.numberAt(index));
  return results;
}

} // namespace dlac::nvdla::backend
