// A loop's state is updated by copying its body's results one after another. So the body copies
// each result that is some other part of the state, which would be overwritten too early.
#include "ir/ops/Control.h"
#include "ir/ops/Movement.h"
#include "targets/c/passes/TunedPasses.h"

namespace dlac::c {

static bool isViewOfInput(const Value *value) {
  while (value->producedBy<ReshapeOp>() || value->producedBy<SliceOp>())
    value = value->producer()->input();
  return value->isGraphInput();
}

bool separateLoopState(Graph &graph) {
  bool changed = false;
  for (Node &node : graph.nodes()) {
    for (const std::unique_ptr<Graph> &region : node.regions())
      changed |= separateLoopState(*region);
    const auto *loop = node.as<LoopOp>();
    for (int64_t i = 0; loop && i <= loop->carriedCount; ++i) {
      Graph &body = *node.regions()[0];
      Value *result = body.outputs()[i].value;
      if (result != body.inputs()[i + 1] && isViewOfInput(result)) {
        body.setOutput(i, body.addNode(ExpandOp{result->shape()}, {result}).output());
        changed = true;
      }
    }
  }
  return changed;
}

} // namespace dlac::c
