// When each thing that takes memory is first and last needed.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/MapVector.h>

namespace dlac {

/// Both steps are included.
struct LiveRange {
  int64_t first = 0, last = 0;

  void extend(LiveRange other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

/// Lists its keys in the order in which they were first used.
template <class Key>
struct LiveRanges : llvm::MapVector<Key, LiveRange> {
  void use(Key key, LiveRange steps) { this->insert({key, steps}).first->second.extend(steps); }
};

/// Each node takes a step, and the nodes of its regions take the steps that follow. The end of a
/// graph takes one too, and its inputs and outputs live until then.
class Liveness {
public:
  explicit Liveness(const Graph &graph) { addGraph(graph); }

  /// Its operands and results live through all of these steps.
  LiveRange of(const Node &node) const { return nodes_.lookup(&node); }
  LiveRange of(const Value &value) const { return values_.lookup(&value); }
  const LiveRanges<const Value *> &values() const { return values_; }

private:
  void addGraph(const Graph &graph);

  llvm::DenseMap<const Node *, LiveRange> nodes_;
  LiveRanges<const Value *> values_;
  int64_t step_ = 0;
};

} // namespace dlac
