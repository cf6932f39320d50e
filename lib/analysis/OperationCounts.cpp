#include "analysis/OperationCounts.h"

#include "ir/ops/Control.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"
#include "ir/ops/integer/IntegerLayers.h"

namespace dlac {
namespace {

constexpr double kCpuMultiplyAddsPerSecond = 2e9;
constexpr double kCpuElementsPerSecond = 5e8;

double elementsOf(const Value *value) {
  return value ? double(value->type().elementCount().most()) : 0;
}

/// The weights that meet one element of a convolution's result, or of a transposed one's input.
double weightsPerElement(const Node &node) {
  return double(product(ArrayRef<Dim>(node.input(1)->shape()).drop_front()).most());
}

} // namespace

double multiplyAdds(const Node &node) {
  if (node.as<ConvOp>())
    return elementsOf(node.output()) * weightsPerElement(node);
  if (node.as<ConvTransposeOp>())
    return elementsOf(node.input()) * weightsPerElement(node);
  if (const auto *product = node.as<MatMulOp>()) {
    const Value &left = *node.input();
    const Dim depth = left.dim(left.rank() - (product->transposeA ? 2 : 1));
    return elementsOf(node.output()) * double(depth.most());
  }
  if (const auto *conv = node.as<IntegerConvOp>())
    return elementsOf(conv->transposed ? node.input() : node.output()) * elementsOf(node.input(1)) /
           double(std::max<int64_t>(node.input(1)->size(conv->transposed ? 2 : 3), 1));
  if (node.as<IntegerMatMulOp>())
    return elementsOf(node.output()) * double(node.input()->shape().back().most());
  double total = 0;
  for (const auto &region : node.regions())
    for (const Node &inner : region->nodes())
      total += multiplyAdds(inner);
  const auto *loop = node.as<LoopOp>();
  return loop ? total * double(std::max<int64_t>(loop->trips.most(), 1)) : total;
}

double touchedElements(const Node &node) {
  if (node.as<ReshapeOp>())
    return 0;
  if (node.as<SliceOp>() || node.as<GatherOp>())
    return 2 * elementsOf(node.output());
  double total = 0;
  for (ArrayRef<Value *> values : {node.inputs(), node.outputs()})
    for (const Value *value : values)
      total += elementsOf(value);
  return total;
}

double cpuSeconds(const Node &node) {
  return multiplyAdds(node) / kCpuMultiplyAddsPerSecond +
         touchedElements(node) / kCpuElementsPerSecond;
}

} // namespace dlac
