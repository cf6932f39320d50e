#include "run/Outputs.h"

#include "ir/ops/Movement.h"
#include "kernels/Evaluator.h"

namespace dlac {
namespace {

Tensor unstackedElement(const Tensor &stacked, const Tensor &shapes, int64_t index) {
  const int64_t rank = shapes.size(1);
  Ints sizes;
  for (int64_t axis = 0; axis < rank && shapes.integerAt(index * rank + axis) >= 0; ++axis)
    sizes.push_back(shapes.integerAt(index * rank + axis));
  SliceOp op{Shape(rank + 1, 0), toShape(sizes), Ints(rank + 1, 1)};
  op.sizes.resize(rank, 1);
  op.starts[0] = index;
  op.sizes.insert(op.sizes.begin(), 1);
  Graph graph;
  const Node &slice = graph.addNode(op, {graph.addInput({}, stacked.type())});
  return evaluateNode(slice, stacked, 1)[0].reshaped(sizes);
}

} // namespace

std::vector<ModelOutput> modelOutputs(const ModelRunner &runner, const CompiledModel &model,
                                      ArrayRef<Tensor> results) {
  const auto isPort = [&](StringRef name) {
    return llvm::any_of(runner.ports().outputs,
                        [&](const ModelPort &port) { return port.name == name; });
  };
  std::vector<ModelOutput> outputs;
  for (size_t source = 0; source < results.size(); ++source) {
    StringRef name = model.outputNames[source];
    if (isPort(name) || !name.consume_back(kStackedSuffix)) {
      outputs.push_back({name.str(), results[source], source});
      continue;
    }
    for (int64_t index = 0; index < results[source].size(0); ++index)
      outputs.push_back({text(name, ".", index),
                         unstackedElement(results[source], results[source + 1], index), source,
                         false});
    ++source;
  }
  return outputs;
}

} // namespace dlac
