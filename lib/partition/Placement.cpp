#include "partition/Placement.h"

#include "analysis/OperationCounts.h"

#include <llvm/Support/Format.h>

#include <cmath>

namespace dlac {

Placement::Placement(std::string device, const Partition &partition)
    : deviceName(std::move(device)), subgraphCount(partition.stages.size() - 1) {
  for (const Stage &stage : partition.stages) {
    for (const Node *node : stage.subgraph.nodes)
      deviceMultiplyAdds += multiplyAdds(*node);
    for (const Node *node : stage.cpuNodes) {
      cpuMultiplyAdds += multiplyAdds(*node);
      cpuNodes.push_back({node->describe(), partition.reasons.lookup(node)});
    }
  }
  cpuNodes = mergedByName(cpuNodes);
}

void printPlacement(const Placement &placement, llvm::raw_ostream &os) {
  os << placement.subgraphCount
     << (placement.subgraphCount == 1 ? " part runs on " : " parts run on ")
     << placement.deviceName;
  // Rounded down, so that 100% means all.
  if (const double total = placement.deviceMultiplyAdds + placement.cpuMultiplyAdds; total > 0)
    os << llvm::format(", with %.1f%% of the %.0f MACs",
                       std::floor(1000 * placement.deviceMultiplyAdds / total) / 10, total);
  os << (placement.cpuNodes.empty() ? ". No node runs on the CPU.\n" : ". On the CPU:\n");
  os << listByCause(placement.cpuNodes);
}

} // namespace dlac
