// Which element-wise nodes the SDP computes by its own steps, and which become a lookup table.
#pragma once

#include "targets/nvdla/legalize/Chain.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

namespace dlac::nvdla::backend {

/// Whether a unary or binary node has a lowering that needs no table of its own.
bool isDirect(const Node &node);

struct Tabulation {
  const Value *root = nullptr;
  std::shared_ptr<const LutFunction> lutFunction;
  /// The chain that it stands for.
  std::vector<const Node *> nodes;
};

/// In fp16: the longest chain with an exact table; else, if the node needs one, the best there is.
Tabulation chooseTable(const Node &node, LutCache &lutFunctions);

/// The fp16 tables of a whole graph.
class Tabulations {
public:
  explicit Tabulations(const Graph &graph);

  /// Without a LUT function if no table ends in the node.
  Tabulation of(const Node &node) const { return byLastNode_.lookup(&node); }
  /// Whether the node shares a table with others.
  bool joins(const Node &node) const { return joined_.contains(&node); }
  /// Whether the value lies inside a table's chain, and so is never stored.
  bool absorbs(const Value &value) const {
    return joined_.contains(value.producer()) && !byLastNode_.count(value.producer());
  }

private:
  llvm::DenseMap<const Node *, Tabulation> byLastNode_;
  llvm::DenseSet<const Node *> joined_;
};

} // namespace dlac::nvdla::backend
