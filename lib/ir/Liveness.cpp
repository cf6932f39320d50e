#include "ir/Liveness.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {

void Liveness::addGraph(const Graph &graph) {
  const int64_t start = step_;
  for (const Node &node : graph.nodes()) {
    const int64_t first = ++step_;
    for (const std::unique_ptr<Graph> &region : node.regions())
      addGraph(*region);
    nodes_[&node] = {first, step_};
    for (const Value *value : llvm::concat<Value *const>(node.inputs(), node.outputs()))
      if (value)
        values_.use(value, {first, step_});
  }
  ++step_;
  for (const Value *input : graph.inputs())
    values_.use(input, {start, step_});
  for (const GraphOutput &output : graph.outputs())
    values_.use(output.value, {step_, step_});
}

} // namespace dlac
