#include "targets/nvdla/legalize/int8/Patterns.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "support/Half.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// The factor, if the node multiplies or divides by one number.
std::optional<double> uniformFactorOf(const Node *node) {
  const bool divides = node && applies(*node, BinaryFn::Div);
  if (!node || (!divides && !applies(*node, BinaryFn::Mul)) ||
      node->input()->shape() != node->output()->shape())
    return std::nullopt;
  const std::optional<double> factor = uniformValue(node->input(1));
  if (!factor || !std::isnormal(*factor))
    return std::nullopt;
  return divides ? 1 / *factor : *factor;
}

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

Quantization symmetricFor(double magnitude) {
  return {ElementType::I8, float(magnitude / INT8_MAX), 0};
}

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

std::string integerDivisionViolation(const Hardware &hardware) {
  const HardwareConfig &config = hardware.config;
  return config.hasSdpX1 && config.hasSdpX2 && (config.hasCdp || config.hasSdpLut)
             ? ""
             : "in int8 it needs a lookup table, and both of the SDP's stages BS and BN (sdp_x1 "
               "and sdp_x2)";
}

StoredOperand storedOperandOf(const Node &norm) {
  const Value &x = *norm.input();
  const Node *scaling = x.producer();
  if (!scaling || !applies(*scaling, BinaryFn::Mul) || !scaling->input()->quantization ||
      norm.as<LayerNormOp>()->axis != x.rank() - 1 || scaling->input()->shape() != x.shape())
    return {&x};
  const Tensor *units = scaling->input(1)->constant();
  if (!units || units->element() != ElementType::F32 || units->elementCount() != x.sizes().back() ||
      units->sizes().back() != x.sizes().back())
    return {&x};
  // The weights for their squares have 21 bits.
  constexpr float kWidestRatio = 256;
  const auto [least, most] = std::ranges::minmax(units->data<float>());
  return least > 0 && most <= kWidestRatio * least
             ? StoredOperand{scaling->input(), scaling->input(1)}
             : StoredOperand{&x};
}

bool isOnlyNormalized(const Value &value) {
  return !value.isGraphOutput() && !value.users().empty() &&
         llvm::all_of(value.users(), [&](const Node *user) {
           return user->as<LayerNormOp>() && user->input() == &value &&
                  storedOperandOf(*user).units;
         });
}

const Value &beforeReshapes(const Value &value) {
  return value.producedBy<ReshapeOp>() ? beforeReshapes(*value.producer()->input()) : value;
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
    if (const std::optional<double> factor = uniformFactorOf(&node); factor > 0)
      logits.factor *= *factor;
    else if (addsBias(node))
      logits.sums.emplace_back(&node, logits.factor);
    else if (!node.as<ReshapeOp>() || node.input()->rank() == 0 ||
             node.input()->shape().back() != last->shape().back())
      break;
    last = logits.values.emplace_back(node.input());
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
  // A clipped logit would give a wrong maximum, and a coarse one does little harm.
  constexpr double kHeadroom = 1.25;
  for (Node &node : graph.nodes()) {
    if (!weighsProduct(node) || staysFloat(node))
      continue;
    for (Value *scores = node.output(); scores;) {
      scores->quantization = quant::quantParamsFor({0, 1});
      scores = scores->soleUser()->as<ReshapeOp>() ? scores->soleUser()->output() : nullptr;
    }
    const Logits chain = logitsOf(node).value_or(Logits());
    if (chain.values.empty() || !chain.values.back()->measured ||
        chain.values.back()->measured->heldNan || chain.values.back()->measured->heldInfinity)
      continue;
    for (const auto &[sum, later] : chain.sums) {
      Tensor bias = sum->input(1)->constant()->asFloats().clone();
      for (float &number : bias.mutableData<float>())
        number = std::max(number, -kHalfMax);
      graph.setOperand(*sum, 1, graph.addConstant(std::move(bias)));
    }
    // A table leaves an infinite mask out of the extremes, and a reshape has no entry.
    for (Value *logits : llvm::reverse(chain.values))
      logits->quantization = !logits->measured || logits->producedBy<ReshapeOp>()
                                 ? logits->producer()->input()->quantization
                             : logits->measured->heldInfinity
                                 ? symmetricFor(kHalfMax)
                                 : quant::quantParamsFor(logits->measured->extremes * kHeadroom);
  }
}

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
