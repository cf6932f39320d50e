// Chains of pointwise nodes that together are a function of one value.
#pragma once

#include "analysis/Measurement.h"
#include "ir/Graph.h"
#include "targets/nvdla/ir/sdp/Lut.h"

#include <llvm/ADT/StringMap.h>

namespace dlac::nvdla::backend {

struct Chain {
  const Value *root = nullptr;
  /// In an order of execution. Their only other operands are single constants.
  std::vector<const Node *> nodes;
};

/// The chains that end in this node and whose inner results nothing else needs, shortest first.
std::vector<Chain> chainsEndingIn(const Node &node);

/// Without tables, for int8, where they follow from the scales.
std::shared_ptr<const LutFunction> bareLutOf(const Chain &chain);

/// The relative L2 error of the LUT function's tables on operands like those measured.
double errorOn(const LutFunction &lutFunction, const Measurement &operands);

/// Fits each distinct function once, and again for a measured range that the first fit misses.
class LutCache {
public:
  std::shared_ptr<const LutFunction> of(const Chain &chain);
  std::shared_ptr<const LutFunction> of(StringRef name, const RealFunction &function,
                                        const FitGoal &goal);

private:
  llvm::StringMap<std::shared_ptr<const LutFunction>> lutFunctions_;
};

} // namespace dlac::nvdla::backend
