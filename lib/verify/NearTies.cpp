#include "verify/NearTies.h"

#include "ir/ops/Reduction.h"
#include "ir/ops/Selection.h"
#include "kernels/Evaluator.h"
#include "verify/Compare.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {
namespace {

bool ranks(const Node &node) {
  return node.as<ArgReduceOp>() || node.as<TopKOp>() || node.as<NonMaxSuppressionOp>();
}

/// Relative to the scores' spread, since an offset that they share decides nothing.
double rankingError(const Tensor &got, const Tensor &expected) {
  double count = 0, sum = 0, squares = 0;
  for (int64_t index = 0; index < expected.elementCount(); ++index)
    if (const double score = expected.numberAt(index); std::isfinite(score)) {
      ++count;
      sum += score;
      squares += score * score;
    }
  const double spread = squares - sum * sum / count;
  return spread > 0 ? relativeError(got, expected) * std::sqrt(squares / spread) : INFINITY;
}

} // namespace

Tensors evaluateWithProgramsScores(const Graph &reference, ArrayRef<Tensor> inputs,
                                   const NetworkBounds &bounds,
                                   llvm::function_ref<const Tensor *(const Value &)> shown,
                                   const RunOptions &options) {
  llvm::DenseSet<const Value *> scores, chosen;
  for (const Node &node : llvm::reverse(reference.nodes()))
    if (ranks(node) || llvm::any_of(node.outputs(), [&](const Value *result) {
          return scores.contains(result) && !shown(*result);
        }))
      scores.insert(node.inputs().begin(), node.inputs().end());
  for (const Node &node : reference.nodes())
    if (ranks(node) || llvm::any_of(node.inputs(), [&](auto *x) { return chosen.contains(x); }))
      chosen.insert(node.outputs().begin(), node.outputs().end());
  if (chosen.empty())
    return Tensors(reference.outputs().size());

  const auto adoptScores = [&](const Value &value, Tensor &tensor) {
    const Tensor *ours = scores.contains(&value) ? shown(value) : nullptr;
    if (ours && ours->elementCount() == tensor.elementCount() &&
        rankingError(*ours, tensor) <= bounds.of(value).gathered)
      tensor = ours->convertedTo(tensor.element()).reshaped(tensor.sizes());
  };
  Tensors outputs = evaluateGraph(reference, inputs, {options.threads, adoptScores, options.seed});
  for (auto [output, tensor] : llvm::zip(reference.outputs(), outputs))
    if (!chosen.contains(output.value))
      tensor = {};
  return outputs;
}

} // namespace dlac
