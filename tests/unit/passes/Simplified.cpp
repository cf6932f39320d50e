#include "tests/unit/passes/Simplified.h"

#include "ir/ops/Elementwise.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "passes/Passes.h"
#include "verify/Compare.h"

#include <random>

namespace dlac {
namespace {

Tensor randomTensor(const TensorType &type, std::mt19937 &random) {
  Tensor tensor(type);
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    tensor.setNumber(index, std::uniform_real_distribution(-4.0, 4.0)(random));
  return tensor;
}

} // namespace

std::unique_ptr<Graph> graphOf(StringRef body) {
  auto graph = parseGraph(text("graph {", body, " output y %y }"));
  std::mt19937 random(1);
  for (Value *input : graph->inputs().vec()) {
    if (input->name[0] == 'c') {
      graph->replaceUses(input, graph->addConstant(randomTensor(input->type(), random)));
      graph->eraseInput(input);
    }
  }
  return graph;
}

std::string operatorsOf(const Graph &graph) {
  std::vector<StringRef> names;
  for (const Node &node : graph.nodes())
    names.push_back(node.as<UnaryOp>()    ? spelling(node.as<UnaryOp>()->fn)
                    : node.as<BinaryOp>() ? spelling(node.as<BinaryOp>()->fn)
                                          : node.op().name());
  return joined(names, " ");
}

std::string simplified(StringRef body) {
  const auto graph = graphOf(body);
  std::mt19937 random(2);
  Tensors inputs;
  for (const Value *input : graph->inputs())
    inputs.push_back(randomTensor(input->type(), random));
  const Tensors before = evaluateGraph(*graph, inputs);
  PassManager passes({.verifyEach = true});
  simplifyGraph(*graph, passes);
  const Tensors after = evaluateGraph(*graph, inputs);
  for (size_t index = 0; index < before.size(); ++index)
    EXPECT_EQ(compare(after[index], before[index], RelativeBound{1e-6}).failure, "")
        << printGraph(*graph);
  return operatorsOf(*graph);
}

} // namespace dlac
