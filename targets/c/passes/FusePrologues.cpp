// Conv(Relu(x * scale + shift)) becomes one layer, as in DenseNet and pre-activation ResNets, when
// the convolution is 1x1 and the only reader of its input. The activated tensor is never stored.
#include "targets/c/passes/TunedPasses.h"
#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {
namespace {

bool isScaleShiftRelu(const Value *nhwc) {
  const auto *map = nhwc->producedBy<ChannelMapOp>();
  if (!map || map->activation.fn != ActivationFn::Relu)
    return false;
  const Node &node = *nhwc->producer();
  return node.input(kWeights) && node.input(kWeights)->rank() == 1 && node.input(kBias) &&
         !node.input(kResidual) && !node.input(kTarget);
}

Value *fusePrologue(Node &node, Builder &builder) {
  const auto *conv = node.as<DirectConvOp>();
  if (!conv || conv->groups != 1 || conv->hasGaps || product(conv->window.kernel) != 1 ||
      conv->window.isPadded() || !node.input()->soleUser() || !isScaleShiftRelu(node.input()) ||
      conv->inChannels != node.input()->size(3))
    return nullptr;
  const Node &map = *node.input()->producer();
  DirectConvOp fused = *conv;
  fused.inOffset = map.as<ChannelMapOp>()->inOffset;
  return builder.add(fused,
                     {map.input(), node.input(kWeights), node.input(kBias), node.input(kResidual),
                      node.input(kTarget), map.input(kWeights), map.input(kBias)});
}

} // namespace

bool fusePrologues(Graph &graph) {
  return rewriteNodes(graph, fusePrologue);
}

} // namespace dlac::tuned
