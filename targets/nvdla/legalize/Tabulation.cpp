#include "targets/nvdla/legalize/Tabulation.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

Tabulation chooseTable(const Node &node, LutCache &lutFunctions) {
  // A table this good everywhere is as good as the steps that it replaces.
  constexpr double kExactTableError = 2e-3;
  auto merit = [](const LutFunction &lutFunction) {
    return std::pair(lutFunction.fit.errorAnywhere > kUsableError, lutFunction.fit.error);
  };
  Tabulation best;
  const std::vector<Chain> chains = chainsEndingIn(node);
  for (const Chain &chain : llvm::reverse(chains)) {
    // Steps keep the digits of small results, which a table does not.
    if (llvm::all_of(chain.nodes, [](const Node *link) { return isDirect(*link); }))
      break;
    const std::shared_ptr<const LutFunction> lutFunction = lutFunctions.of(chain);
    if (lutFunction->fit.error <= kExactTableError &&
        lutFunction->fit.errorAnywhere <= 2 * kExactTableError)
      return {chain.root, lutFunction, chain.nodes};
    if (!isDirect(node) && (!best.lutFunction || merit(*lutFunction) < merit(*best.lutFunction)))
      best = {chain.root, lutFunction, chain.nodes};
  }
  return best;
}

Tabulations::Tabulations(const Graph &graph) {
  LutCache lutFunctions;
  for (const Node &node : llvm::reverse(graph.nodes())) {
    if (joins(node))
      continue;
    Tabulation table = chooseTable(node, lutFunctions);
    if (table.nodes.size() > 1)
      joined_.insert(table.nodes.begin(), table.nodes.end());
    if (table.lutFunction)
      byLastNode_[&node] = std::move(table);
  }
}

} // namespace dlac::nvdla::backend
