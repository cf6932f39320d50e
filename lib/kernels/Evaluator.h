// The reference: computes nodes and graphs with the same C kernels that the C target emits.
#pragma once

#include "ir/Graph.h"

#include <functional>

namespace dlac {

struct EvaluationOptions {
  /// 0 for as many as there are CPUs. The results do not depend on it.
  int threads = 0;
  /// Sees each input and each node's results in execution order, though not those inside regions.
  /// It may put another tensor of the same type in a tensor's place, which later nodes then read.
  std::function<void(const Value &value, Tensor &tensor)> observe;
  /// What a SeedOp gives.
  uint64_t seed = 0;
};

/// Whether the node, and every node in its regions, has a kernel.
bool canEvaluate(const Node &node);

/// One tensor for each operand, empty for an absent one. Symbolic sizes take their values from
/// the operands. A fault in the data, such as an index out of range, is refused.
Tensors evaluateNode(const Node &node, ArrayRef<Tensor> operands, int threads = 0);

/// For a result that importing the model needs: loops that go on too long are refused.
Tensors evaluateForImport(const Node &node, ArrayRef<Tensor> operands);

/// One tensor for each input. Refuses one of another type, or with a size out of its bounds.
Tensors evaluateGraph(const Graph &graph, ArrayRef<Tensor> inputs,
                      const EvaluationOptions &options = {});

} // namespace dlac
