// Attention stays in int8, though 255 steps are too coarse for its logits and its scores.
#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/Masks.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// A clipped logit would give a wrong maximum, and a coarse one does little harm.
constexpr double kLogitHeadroom = 1.25;

/// Floats round the logits away in a row that is masked throughout, so that is no mere bias.
bool addsBias(const Node &node) {
  constexpr float kLeastTop = -1e4F;
  if (!applies(node, BinaryFn::Add) || !node.input(1)->constant() ||
      node.input()->shape() != node.output()->shape())
    return false;
  const Tensor bias = node.input(1)->constant()->asFloats();
  const auto length = size_t(bias.sizes().back());
  for (ArrayRef<float> rest = bias.data<float>(); !rest.empty(); rest = rest.drop_front(length))
    if (const ArrayRef<float> row = rest.take_front(length);
        !(std::abs(std::ranges::max(row)) <= -kLeastTop) ||
        llvm::any_of(row, [](float number) { return std::isnan(number); }))
      return false;
  return true;
}

/// Whether its product will be in int8 and has a known range, as a second run of it needs.
bool canRunTwice(const Logits &logits, llvm::function_ref<bool(const Node &)> staysFloat) {
  const Value &product = *logits.values.back();
  return product.measured && !product.measured->heldNan && !product.measured->heldInfinity &&
         hasRange(*product.producer()->input(0)) && hasRange(*product.producer()->input(1)) &&
         llvm::none_of(logits.values,
                       [&](const Value *value) { return staysFloat(*value->producer()); });
}

/// How far below 0 its mask must reach to take the largest logit out of sight of the least.
double neededDepthOf(const Logits &logits) {
  const Interval range = hull(logits.values.back()->measured->extremes, {}) * kLogitHeadroom;
  return ((range.most - range.least) * logits.factor -
          negligibleLogit(logits.values.front()->sizes().back())) /
         logits.mask->later;
}

void giveCoarseScales(Graph &graph, const Logits &chain) {
  for (const auto &[sum, later] : chain.sums) {
    Tensor bias = sum->input(1)->constant()->asFloats().clone();
    for (float &number : bias.mutableData<float>())
      number = std::max(number, -kHalfMax);
    graph.setOperand(*sum, 1, graph.addConstant(std::move(bias)));
  }
  // A table leaves an infinite mask out of the extremes, and a reshape has no entry.
  const Value *before = chain.values.back();
  for (Value *logits : llvm::reverse(chain.values)) {
    logits->quantization = !logits->measured || logits->producedBy<ReshapeOp>()
                               ? before->quantization
                           : logits->measured->heldInfinity
                               ? symmetricFor(kHalfMax)
                               : quant::quantParamsFor(logits->measured->extremes * kLogitHeadroom);
    before = logits;
  }
}

} // namespace

double negligibleLogit(int64_t length) {
  return -std::log(double(length)) - 6;
}

bool weighsProduct(const Node &node) {
  const auto *softmax = node.as<SoftmaxOp>();
  const Value *scores = node.output();
  if (!softmax || softmax->logarithm || softmax->axis != scores->rank() - 1)
    return false;
  while (scores->soleUser() && scores->soleUser()->as<ReshapeOp>())
    scores = scores->soleUser()->output();
  const Node *user = scores->soleUser();
  return user && user->as<MatMulOp>() && user->input() == scores && user->input(1) != scores &&
         !user->input(1)->constant();
}

Tensor Logits::bias() const {
  Tensor total(ElementType::F32, values.back()->sizes());
  const MutableArrayRef<float> all = total.mutableData<float>();
  for (const auto &[sum, later] : sums) {
    const Tensor terms = sum->input(1)->constant()->asFloats().broadcast(sum->output()->sizes());
    for (auto [number, term] : llvm::zip(all, terms.data<float>()))
      number += float(later) * term;
  }
  const auto length = size_t(total.sizes().back());
  for (size_t first = 0; first < all.size(); first += length) {
    const float top = std::ranges::max(all.slice(first, length));
    for (float &number : all.slice(first, length))
      number -= top;
  }
  return total.compacted();
}

std::optional<Logits> logitsOf(const Node &softmax) {
  // Any buffer holds a kernel of this depth, so the product is one layer.
  constexpr int64_t kMostDepth = 256;
  Logits logits{{softmax.input()}};
  for (const Value *last = softmax.input(); last->soleUser() && last->producer();) {
    Node &node = *last->producer();
    size_t next = 0;
    if (const std::optional<double> factor = uniformFactorOf(&node); factor > 0)
      logits.factor *= *factor;
    else if (addsBias(node))
      logits.sums.emplace_back(&node, logits.factor);
    else if (const std::optional<size_t> index = maskIndexOf(node); index && !logits.mask) {
      logits.mask = {&node, node.input(*index), logits.factor};
      next = 1 - *index;
    } else if (!node.as<ReshapeOp>() || node.input()->rank() == 0 ||
               node.input()->shape().back() != last->shape().back())
      break;
    last = logits.values.emplace_back(node.input(next));
  }
  const Node *product = logits.values.back()->producer();
  const auto *matMul = product ? product->as<MatMulOp>() : nullptr;
  if (!weighsProduct(softmax) || !matMul || !product->output()->soleUser() ||
      product->input(1)->constant() || product->input(2))
    return std::nullopt;
  const Value &data = *product->input();
  return data.size(data.rank() - (matMul->transposeA ? 2 : 1)) <= kMostDepth ? std::optional(logits)
                                                                             : std::nullopt;
}

void keepAttentionInInt8(Graph &graph, llvm::function_ref<bool(const Node &)> staysFloat) {
  std::vector<Logits> chains;
  llvm::DenseSet<const Node *> maskings;
  double depth = 0;
  for (Node &node : graph.nodes()) {
    if (!weighsProduct(node) || staysFloat(node))
      continue;
    for (Value *scores = node.output(); scores;) {
      scores->quantization = quant::quantParamsFor({0, 1});
      scores = scores->soleUser()->as<ReshapeOp>() ? scores->soleUser()->output() : nullptr;
    }
    const std::optional<Logits> chain = logitsOf(node);
    if (!chain || !canRunTwice(*chain, staysFloat))
      continue;
    chains.push_back(*chain);
    if (chain->mask) {
      maskings.insert(chain->mask->sum);
      depth = std::max(depth, neededDepthOf(*chain));
    }
  }
  for (const Logits &chain : chains)
    if (!chain.mask || narrowMask(*chain.mask->value, depth, maskings))
      giveCoarseScales(graph, chain);
}

} // namespace dlac::nvdla::backend
