#include "ir/Graph.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac {
namespace {

using ValueSet = llvm::DenseSet<const Value *>;

void verifyDefined(const Value *value, const ValueSet &defined) {
  if (value && !value->constant() && !defined.contains(value))
    refuse("the value ", quoted(value->name), " is used before it is made, or outside its region");
}

void verifyNode(const Node &node, const ValueSet &defined) {
  for (const Value *input : node.inputs())
    verifyDefined(input, defined);
  for (const auto &region : node.regions())
    verifyGraph(*region);
  Types types;
  for (const Value *output : node.outputs())
    types.push_back(output->type());
  const Types inferred = node.op().infer({node.inputs(), node.regions()});
  if (types != inferred)
    refuse("its results are ", joined(types), ", but its operands give ", joined(inferred));
}

} // namespace

void verifyGraph(const Graph &graph) {
  ValueSet defined;
  defined.insert(graph.inputs().begin(), graph.inputs().end());
  for (const Node &node : graph.nodes()) {
    withContext(node.describe(), [&] { verifyNode(node, defined); });
    defined.insert(node.outputs().begin(), node.outputs().end());
  }
  for (const GraphOutput &output : graph.outputs())
    verifyDefined(output.value, defined);
}

} // namespace dlac
