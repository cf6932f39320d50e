// A layer rounds its own results where a Quantize and a Dequantize of one scale follow it. An
// operator that counts in steps has the scale 1, and its neighbour may have another. That scale
// becomes a product or a quotient beside a pair of scale 1, which gives the same bits.
#include "ir/Builder.h"
#include "passes/Passes.h"
#include "targets/c/ir/Quantized.h"
#include "targets/c/passes/TunedPasses.h"

namespace dlac::tuned {
namespace {

Value *pairInSteps(Node &node, Builder &builder) {
  if (!node.as<DequantizeOp>() || !node.input()->producedBy<QuantizeOp>())
    return nullptr;
  const Node &quantize = *node.input()->producer();
  const std::optional<Quantization> there = quantizationOf(quantize), back = quantizationOf(node);
  if (!there || !back || there->zeroPoint != back->zeroPoint ||
      (there->scale == 1) == (back->scale == 1))
    return nullptr;
  if (there->scale == 1) {
    Value *steps = builder.add(node.op(), {node.input(), quantize.input(1), quantize.input(2)});
    return builder.binary(BinaryFn::Mul, steps, node.input(1));
  }
  Value *steps = builder.binary(BinaryFn::Div, quantize.input(), quantize.input(1));
  Value *bytes = builder.add(quantize.op(), {steps, node.input(1), node.input(2)});
  return builder.add(node.op(), {bytes, node.input(1), node.input(2)});
}

} // namespace

bool pairRoundings(Graph &graph) {
  if (!rewriteNodes(graph, pairInSteps))
    return false;
  eliminateDuplicates(graph);
  return true;
}

} // namespace dlac::tuned
