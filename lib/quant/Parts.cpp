#include "quant/Parts.h"

#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "quant/Layers.h"

#include <llvm/ADT/SetVector.h>

#include <cmath>

namespace dlac::quant {

bool passesScales(const Node &node) {
  using enum UnaryFn;
  if (const auto *unary = node.as<UnaryOp>())
    return unary->fn == Relu || unary->fn == LeakyRelu || unary->fn == Abs || unary->fn == Neg;
  if (const auto *binary = node.as<BinaryOp>())
    return binary->fn <= BinaryFn::Div && node.input(1)->constant();
  if (const auto *pool = node.as<PoolOp>())
    return !pool->withIndices;
  if (node.as<GatherOp>())
    return node.input(1)->constant() != nullptr;
  if (node.as<PadOp>())
    return !node.input(1) || uniformValue(node.input(1)) == 0;
  return node.as<ConcatOp>() || (node.as<ResizeOp>() && !node.input(1)) || onlySelects(node);
}

bool relaysParts(const Node &node) {
  constexpr double kMostSpread = 8;
  if (!weightShapeOf(node) || !findUnequalParts(*node.output()))
    return false;
  const ArrayRef<float> weights = node.input(1)->constant()->data<float>();
  const auto [least, most] = std::ranges::minmax(kernelSizes(node, 1));
  return 2 * size_t(std::ranges::count(weights, 0)) >= weights.size() ||
         most <= kMostSpread * least;
}

bool keepsPartsApart(const Node &node) {
  const auto *conv = node.as<ConvOp>();
  return passesScales(node) || node.as<UnaryOp>() || node.as<BinaryOp>() || node.as<PadOp>() ||
         node.as<ReduceOp>() || (conv && conv->groups > 1) || relaysParts(node);
}

bool leadsToOutput(const Value &value, llvm::function_ref<bool(const Node &)> passes) {
  llvm::SmallSetVector<const Value *, 8> reached;
  reached.insert(&value);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (reached[next]->isGraphOutput())
      return true;
    for (const Node *user : reached[next]->users())
      if (passes(*user))
        reached.insert(user->output());
  }
  return false;
}

std::vector<double> kernelSizes(const Node &node, double operandMagnitude) {
  const std::optional<WeightShape> shape = weightShapeOf(node);
  if (!shape)
    return {};
  std::vector<double> sizes(shape->kernels);
  shape->forEach(node.input(1)->constant()->data<float>().data(),
                 [&](double weight, int64_t kernel, int64_t) { sizes[kernel] += weight * weight; });
  for (int64_t kernel = 0; kernel < shape->kernels; ++kernel)
    sizes[kernel] = std::sqrt(sizes[kernel]) * operandMagnitude +
                    (node.input(2) ? std::abs(node.input(2)->constant()->numberAt(kernel)) : 0);
  return sizes;
}

} // namespace dlac::quant
