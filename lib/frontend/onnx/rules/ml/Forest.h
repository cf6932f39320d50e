// Decision trees as a model has them, and their packing for ForestOp.
#pragma once

#include "frontend/common/Emitter.h"
#include "ir/ops/ml/Classical.h"

namespace dlac::importer {

/// In the order of TreeEnsemble's numbers for them.
enum class TreeTest { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

struct LeafWeight {
  int64_t target = 0;
  double weight = 0;
};

struct TreeNode {
  TreeTest test = TreeTest::Leaf;
  /// Without it a NaN passes only the test Unequal.
  bool nanPasses = false;
  int64_t feature = 0;
  /// The threshold, or the members.
  SmallVector<double, 1> numbers;
  /// Positions among the forest's nodes.
  int64_t ifPassed = 0, ifFailed = 0;
  SmallVector<LeafWeight, 1> weights;
};

struct Forest {
  std::vector<TreeNode> nodes;
  Ints roots;
  int64_t targets = 1;

  /// [rows, targets] for x: [rows, features], in x's type. Refuses a cycle, and a position, a
  /// feature or a target that is out of range.
  Value *score(Emitter &e, Value *x, LeafReduction reduction = LeafReduction::Sum) const;
};

} // namespace dlac::importer
