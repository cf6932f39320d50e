// Mixtures of experts. A loop takes each token through each expert that was chosen for it, so that
// the others cost nothing.
#include "frontend/common/operators/Indexing.h"
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/microsoft/PackedWeights.h"
#include "frontend/onnx/rules/nn/Quantization.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Selection.h"

#include <cmath>

namespace dlac::importer::microsoft {
namespace {

/// One layer of all the experts, which are the first axis of each tensor.
struct ExpertLayer {
  /// [experts, outputs, inputs]
  Value *weights;
  Value *bias;
  /// The rest is for integer weights.
  Value *scales = nullptr;
  Value *zeroPoints = nullptr;
  int64_t bits = 0;
  int64_t blockSize = 0;
  bool roundsInput = false;
};

Value *applyLayer(CountedLoop &loop, const ExpertLayer &layer, Value *expert, Value *x) {
  Emitter &e = loop.emitter();
  const auto own = [&](Value *all) { return all ? e.gather(loop.capture(all), expert) : nullptr; };
  Value *weights = own(layer.weights);
  if (layer.scales)
    weights = dequantize(e, weights, own(layer.scales),
                         layer.zeroPoints ? own(layer.zeroPoints)
                                          : middleZeroPoint(e, weights, layer.bits),
                         {layer.blockSize != 0, layer.blockSize});
  if (layer.roundsInput)
    x = roundedInBlocks(e, x, layer.blockSize, layer.bits);
  return e.add(MatMulOp{.transposeB = true}, {x, weights, own(layer.bias)});
}

Value *activateExpert(NodeImport &n, Emitter &e, Value *x) {
  enum { kRelu, kGelu, kSilu, kIdentity, kSwiGlu };
  const size_t kind =
      n.choiceAttr("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  const double alpha = n.floatAttr("activation_alpha", 1), beta = n.floatAttr("activation_beta", 0);
  const double limit = n.floatAttr("swiglu_limit", INFINITY);
  const int64_t fusion = n.intAttr("swiglu_fusion", 0);
  expectUnset(n, "swiglu_limit_after_activation");
  constexpr UnaryFn kPlain[] = {UnaryFn::Relu, UnaryFn::GeluTanh, UnaryFn::Silu};
  if (kind != kSwiGlu)
    return kind == kIdentity ? x : e.unary(kPlain[kind], x);
  if (fusion != 1)
    refuse("swiglu_fusion is ", fusion, ", but must be 1; export the model for the CPU");
  Value *pairs = e.splitAxis(x, 1, {floorDiv(x->dim(1), 2), 2});
  Value *gate = e.minimum(e.pick(pairs, 2, 0), limit);
  Value *linear = e.unary(UnaryFn::Clip, e.pick(pairs, 2, 1), -limit, limit);
  return e.times(e.times(gate, e.unary(UnaryFn::Sigmoid, e.scaled(gate, alpha))),
                 e.plus(linear, beta));
}

/// Each is [tokens, k].
struct Routing {
  Value *experts;
  Value *weights;
};

/// The k best experts by `scores`, with their entries of `weights`.
Routing route(NodeImport &n, Value *scores, Value *weights, bool normalizes) {
  expectUnset(n, "use_sparse_mixer");
  Value *experts = n.addNode(TopKOp{1, n.countAttr("k", 1)}, {scores}).output(1);
  weights = gatherElements(n, weights, experts, 1);
  return {experts, normalizes ? n.over(weights, n.reduce(ReduceKind::Sum, weights, {1})) : weights};
}

Value *routerScores(NodeImport &n) {
  expectRank(n.input(), "its input", 2, 3);
  expectRank(n.input(1), "router_probs", 2);
  return n.assumeSize(n.input(1), 0, product(ArrayRef<Dim>(n.input()->shape()).drop_back()));
}

Value *mixExperts(NodeImport &n, Routing routing, const ExpertLayer &up, const ExpertLayer &down) {
  const Dim tokens = routing.experts->dim(0), k = routing.experts->dim(1);
  const Dim width = n.input()->shape().back();
  Value *rows = n.repeatEach(n.reshape(n.input(), {tokens, 1, width}), 0, k);
  CountedLoop loop(n, tokens * k, {});
  Value *expert = loop.step(n.flatten(routing.experts));
  Value *hidden = activateExpert(n, loop.emitter(), applyLayer(loop, up, expert, loop.step(rows)));
  Value *results =
      n.reshape(loop.close({}, {applyLayer(loop, down, expert, hidden)})[0], {tokens, k, width});
  Value *sums = n.reduce(ReduceKind::Sum, n.times(results, n.unsqueeze(routing.weights, 2)), {1});
  return n.reshape(sums, n.input()->shape());
}

void refuseThirdLayer(const NodeImport &n, size_t index) {
  if (n.has(index))
    refuse("fc3_experts_weights is for GPUs alone; export the model for the CPU");
}

Results moe(NodeImport &n) {
  refuseThirdLayer(n, 6);
  Value *scores = routerScores(n);
  return mixExperts(
      n, route(n, scores, n.add(SoftmaxOp{1}, {scores}), n.flag("normalize_routing_weights")),
      {n.input(2), n.optionalInput(3)}, {n.input(4), n.optionalInput(5)});
}

/// The weights are at `first`, and the scales and the bias follow them.
ExpertLayer quantizedLayer(NodeImport &n, size_t first, size_t zeroPoints,
                           StringRef bitsAttribute) {
  ExpertLayer layer{n.input(first), n.optionalInput(first + 2), n.input(first + 1)};
  expectRank(layer.weights, "the experts' weights", 3);
  expectRank(layer.scales, "the experts' scales", 2, 3);
  layer.bits = readBits(n, bitsAttribute, n.intAttr("expert_weight_bits", 4));
  layer.weights =
      unpackBits(n, layer.weights, layer.bits, layer.weights->dim(2) * (8 / layer.bits));
  if (n.has(zeroPoints))
    layer.zeroPoints =
        n.cast(unpackBits(n, n.input(zeroPoints), layer.bits, layer.scales->shape().back()),
               layer.weights->element());
  if (layer.scales->rank() == 3) {
    layer.blockSize = n.countAttr("block_size");
    layer.roundsInput = layer.bits == 8 || (layer.bits == 4 && n.intAttr("accuracy_level", 0) == 4);
  }
  return layer;
}

Results qMoe(NodeImport &n) {
  constexpr size_t kRouterWeights = 14;
  refuseThirdLayer(n, 8);
  n.choiceAttr("quant_type", {"int"});
  if (n.intAttr("weights_prepacked", -1) > 0)
    refuse("its weights are laid out for a GPU; export the model for the CPU");
  n.ignoreAttrs({"block_size", "accuracy_level", "fc3_expert_weight_bits"});
  Value *scores = routerScores(n);
  // Unlike MoE's, this kernel takes the softmax over the chosen experts alone.
  const bool normalizes = n.flag("normalize_routing_weights") || !n.has(kRouterWeights);
  Value *weights = n.has(kRouterWeights) ? n.input(kRouterWeights) : n.add(SoftmaxOp{1}, {scores});
  const Routing routing = route(n, scores, weights, normalizes);
  const ExpertLayer up = quantizedLayer(n, 2, 11, "fc1_expert_weight_bits");
  return mixExperts(n, routing, up, quantizedLayer(n, 5, 12, "fc2_expert_weight_bits"));
}

constexpr Rule kExpertRules[] = {
    {"com.microsoft.MoE", 1, "top_k softmax loop gather matmul unary binary reduce", moe, 1},
    {"com.microsoft.QMoE", 1, "top_k softmax loop gather dequantize matmul unary binary reduce",
     qMoe, 1},
};

} // namespace

ArrayRef<Rule> expertRules() {
  return kExpertRules;
}

} // namespace dlac::importer::microsoft
