// An average pool and a 1x1 convolution are both linear, and act on different axes, so they
// commute. A pool that shrinks its input goes first, as in DenseNet's transitions. One that keeps
// its size goes after a convolution that drops channels, as in Inception's pooling branches.
// The other order rounds otherwise, so a layer whose sums may be exact stays where it is.
#include "analysis/WeightKind.h"
#include "targets/c/passes/TunedPasses.h"
#include "targets/c/select/Convolutions.h"

namespace dlac::tuned {
namespace {

bool isPointwiseConv(const Node &node) {
  const auto *conv = node.as<ConvOp>();
  return conv && isTunedConvolution(node) && node.input()->rank() == 4 &&
         conv->window == Window::dense({1, 1}) && weightKind(node) != WeightKind::Integers;
}

bool isAveragePool(const Node &node) {
  return node.as<PoolOp>() && node.as<PoolOp>()->kind == PoolKind::Average;
}

Value *reorder(Node &second, Builder &builder) {
  if (!second.input() || !second.input()->soleUser() || !second.input()->producer())
    return nullptr;
  const Node &first = *second.input()->producer();

  if (isPointwiseConv(first) && isAveragePool(second)) {
    const Window &window = second.as<PoolOp>()->window;
    // Padding that counts would thin out the bias.
    if (product(window.strides) == 1 || window.isPadded())
      return nullptr;
    Value *pooled = builder.add(second.op(), {first.input()});
    return builder.add(first.op(), {pooled, first.input(1), first.input(2)});
  }

  if (!isAveragePool(first) || !isPointwiseConv(second) ||
      first.input()->type() != first.output()->type() ||
      2 * second.output()->size(1) > second.input()->size(1))
    return nullptr;
  Value *narrowed = builder.add(second.op(), {first.input(), second.input(1)});
  Value *pooled = builder.add(first.op(), {narrowed});
  Value *bias = second.input(2);
  return bias ? builder.binary(BinaryFn::Add, pooled, builder.reshape(bias, {bias->dim(0), 1, 1}))
              : pooled;
}

} // namespace

bool reorderPools(Graph &graph) {
  const Demands demands(graph);
  return rewriteNodes(graph, [&](Node &node, Builder &builder) {
    return demands.of(node.output()).magnifiesErrors() ? nullptr : reorder(node, builder);
  });
}

} // namespace dlac::tuned
