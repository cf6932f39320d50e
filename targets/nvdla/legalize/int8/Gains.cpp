#include "targets/nvdla/legalize/int8/Gains.h"

#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "quant/Layers.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

double rootMeanPower(const Tensor &constant, int exponent) {
  const Tensor floats = constant.asFloats();
  double sum = 0;
  for (const double number : floats.data<float>())
    sum += exponent > 0 ? number * number : 1 / (number * number);
  return std::sqrt(sum / double(std::max<int64_t>(floats.elementCount(), 1)));
}

/// A channel that stays within half a step loses no more than it holds.
double gainOfWeights(const Node &layer, const quant::WeightShape &shape,
                     ArrayRef<float> magnitudes) {
  std::vector<double> shares(shape.channels(), 1);
  if (const auto &quantParams = layer.input()->quantization;
      quantParams && magnitudes.size() == shares.size())
    for (size_t channel = 0; channel < shares.size(); ++channel)
      shares[channel] = std::min(2.0 * magnitudes[channel] / quantParams->scale, 1.0);
  double squares = 0;
  shape.forEach(layer.input(1)->constant()->data<float>().data(),
                [&](float weight, int64_t, int64_t channel) {
                  squares += weight * shares[channel] * weight * shares[channel];
                });
  return std::sqrt(squares / double(shape.kernels));
}

std::optional<double> gainOfBinary(const Node &node, size_t operand) {
  const Value &other = *node.input(1 - operand);
  switch (node.as<BinaryOp>()->fn) {
  case BinaryFn::Add:
  case BinaryFn::Sub:
  case BinaryFn::Max:
  case BinaryFn::Min:
    return 1;
  case BinaryFn::PRelu:
    return operand == 0 ? std::optional(1.0) : std::nullopt;
  case BinaryFn::Mul:
    if (other.constant())
      return rootMeanPower(*other.constant(), 1);
    return other.quantization ? std::optional(ordinarySize(*other.quantization)) : std::nullopt;
  case BinaryFn::Div:
    return operand == 0 && other.constant() ? std::optional(rootMeanPower(*other.constant(), -1))
                                            : std::nullopt;
  default:
    return std::nullopt;
  }
}

double elementsOf(const Value *value) {
  return double(std::max<int64_t>(value->type().elementCount().most(), 1));
}

} // namespace

double ordinarySize(const Quantization &quantParams) {
  return 32.0 * quantParams.scale;
}

std::optional<double> errorGain(const Node &node, size_t operand,
                                ArrayRef<float> channelMagnitudes) {
  if (node.as<BinaryOp>())
    return gainOfBinary(node, operand);
  if (node.as<ConcatOp>())
    return 1;
  if (operand > 0)
    return std::nullopt;
  const auto *unary = node.as<UnaryOp>();
  if (quant::onlySelects(node) || quant::clampOf(node) || node.as<PadOp>() || node.as<CastOp>() ||
      node.as<ResizeOp>() || (unary && unary->fn == UnaryFn::LeakyRelu))
    return 1;
  if (const std::optional<quant::WeightShape> shape = quant::weightShapeOf(node))
    return gainOfWeights(node, *shape, channelMagnitudes);
  if (node.as<ConvTransposeOp>() && node.input(1)->constant()) {
    const double terms = elementsOf(node.input(1)) / double(node.input(1)->size(0)) *
                         elementsOf(node.input()) / elementsOf(node.output());
    return rootMeanPower(*node.input(1)->constant(), 1) * std::sqrt(terms);
  }
  if (const auto *pool = node.as<PoolOp>())
    return 1 / std::sqrt(double(product(pool->window.kernel)));
  if (const auto *reduce = node.as<ReduceOp>(); reduce && reduce->kind != ReduceKind::Product)
    return std::pow(elementsOf(node.input()) / elementsOf(node.output()),
                    reduce->kind == ReduceKind::Mean ? -0.5 : 0.5);
  if (node.as<DequantizeOp>() && node.input(1)->constant())
    return rootMeanPower(*node.input(1)->constant(), 1);
  return std::nullopt;
}

} // namespace dlac::nvdla::backend
