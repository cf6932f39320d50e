// The multipliers know no zero points, so the operands of a product of two tensors get none.
#include "analysis/NodeKinds.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// Says whether the value now has no zero point. What only moves or scales a tensor keeps its
/// bytes.
bool centre(Value &value) {
  const Node *node = value.producer();
  if (!value.quantization || value.producedBy<FakeQuantizeOp>() ||
      (node && !isFloat(node->input()->element())) || quant::isRoundedNext(value))
    return false;
  const std::optional<double> factor =
      node && quant::onlySelects(*node) ? std::optional(1.0) : uniformFactorOf(node);
  if (factor && node->input()->quantization) {
    if (!centre(*node->input())) {
      if (quant::onlySelects(*node))
        value.quantization = node->input()->quantization;
      return false;
    }
    value.quantization = node->input()->quantization;
    value.quantization->scale *= float(std::abs(*factor));
  } else if (value.quantization->storage != ElementType::I8 || value.quantization->zeroPoint != 0) {
    value.quantization = symmetricFor(quant::rangeOf(*value.quantization).magnitude());
  }
  return true;
}

} // namespace

void centreFactors(Graph &graph) {
  SmallVector<Node *> products;
  for (Node &node : graph.nodes())
    if (sumsProducts(node) && !hasOneConstantFilter(node))
      products.push_back(&node);
  for (const Node *product : products)
    for (const size_t index : {0, 1}) {
      Node *source = product->input(index)->producer();
      while (source && (quant::onlySelects(*source) || uniformFactorOf(source)))
        source = source->input()->producer();
      if (source && weighsProduct(*source))
        continue;
      if (source)
        evenOutSlices(*source);
      centre(*product->input(index));
    }
}

} // namespace dlac::nvdla::backend
