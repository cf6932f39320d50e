// What a user is told of a partition.
#pragma once

#include "partition/Partition.h"
#include "target/Support.h"

namespace dlac {

struct Placement {
  Placement(std::string device, const Partition &partition);

  std::string deviceName;
  size_t subgraphCount = 0;
  double deviceMultiplyAdds = 0, cpuMultiplyAdds = 0;
  /// In execution order. A node of the model that became several is listed once.
  std::vector<NodeReasons> cpuNodes;
};

void printPlacement(const Placement &placement, llvm::raw_ostream &os);

} // namespace dlac
