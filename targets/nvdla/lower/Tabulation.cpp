#include "targets/nvdla/lower/Tabulation.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

Tabulation chooseTable(const Node &node, CurveCache &curves) {
  // A table this good everywhere is as good as the steps that it replaces.
  constexpr double kExactTableError = 2e-3;
  auto merit = [](const Curve &curve) {
    return std::pair(curve.fit.errorAnywhere > kUsableError, curve.fit.error);
  };
  Tabulation best;
  const std::vector<Chain> chains = chainsEndingIn(node);
  for (const Chain &chain : llvm::reverse(chains)) {
    // Steps keep the digits of small results, which a table does not.
    if (llvm::all_of(chain.nodes, [](const Node *link) { return isDirect(*link); }))
      break;
    const std::shared_ptr<const Curve> curve = curves.of(chain);
    if (curve->fit.error <= kExactTableError && curve->fit.errorAnywhere <= 2 * kExactTableError)
      return {chain.root, curve, chain.nodes};
    if (!isDirect(node) && (!best.curve || merit(*curve) < merit(*best.curve)))
      best = {chain.root, curve, chain.nodes};
  }
  return best;
}

Tabulations::Tabulations(const Graph &graph) {
  CurveCache curves;
  for (const Node &node : llvm::reverse(graph.nodes())) {
    if (joins(node))
      continue;
    Tabulation table = chooseTable(node, curves);
    if (table.nodes.size() > 1)
      joined_.insert(table.nodes.begin(), table.nodes.end());
    if (table.curve)
      byLastNode_[&node] = std::move(table);
  }
}

} // namespace dlac::nvdla::backend
