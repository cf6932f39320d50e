// Means and variances, in the forms that fp16 computes well.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "targets/nvdla/fp16/Arithmetic.h"
#include "targets/nvdla/fp16/Fp16.h"

namespace dlac::nvdla::backend {
namespace {

/// The reduction that made the value, perhaps before its unit axes were dropped.
const Node *reductionOf(const Value *value, ReduceKind kind) {
  if (value->producedBy<ReshapeOp>())
    value = value->producer()->input();
  const auto *op = value->producedBy<ReduceOp>();
  return op && op->kind == kind && value->producer()->input()->type().isStatic() ? value->producer()
                                                                                 : nullptr;
}

Value *squaredOperand(const Value *value) {
  const Node *product = producerOf(value, BinaryFn::Mul);
  return product && product->input(0) == product->input(1) ? product->input() : nullptr;
}

/// sum(x) / n becomes mean(x), since the sum may overflow.
Value *averageSum(Node &node, Builder &builder) {
  const Node *sum = reductionOf(node.input(), ReduceKind::Sum);
  const std::optional<double> number = uniformValue(node.input(1));
  if (!sum || !number || node.input()->type() != node.output()->type())
    return nullptr;
  const double factor = applies(node, BinaryFn::Div) ? 1 / *number : *number;
  if (!(std::abs(factor) < 1))
    return nullptr;
  const double count = double(product(sum->input()->sizes())) /
                       double(std::max<int64_t>(product(sum->output()->sizes()), 1));
  Value *mean = builder.add(ReduceOp{ReduceKind::Mean, sum->as<ReduceOp>()->axes}, {sum->input()});
  mean = builder.reshape(mean, node.output()->shape());
  return isNear(factor * count, 1) ? mean : times(builder, mean, factor * count);
}

/// mean(x^2) - mean(x)^2 becomes mean((x - mean(x))^2), in which nothing cancels.
Value *centreVariance(Node &node, Builder &builder) {
  const Node *second = reductionOf(node.input(0), ReduceKind::Mean);
  const Value *root = squaredOperand(node.input(1));
  const Node *first = root ? reductionOf(root, ReduceKind::Mean) : nullptr;
  if (!first || !second || squaredOperand(second->input()) != first->input() ||
      first->as<ReduceOp>()->axes != second->as<ReduceOp>()->axes ||
      node.input(0)->type() != node.input(1)->type())
    return nullptr;
  Value *deviation = builder.binary(BinaryFn::Sub, first->input(), first->output());
  Value *variance = builder.add(first->op(), {builder.binary(BinaryFn::Mul, deviation, deviation)});
  return builder.reshape(variance, node.output()->shape());
}

} // namespace

Value *stabilizeMoments(Node &node, Builder &builder) {
  if (!isFloat(node.output()->element()))
    return nullptr;
  if (applies(node, BinaryFn::Mul) || applies(node, BinaryFn::Div))
    return averageSum(node, builder);
  return applies(node, BinaryFn::Sub) ? centreVariance(node, builder) : nullptr;
}

bool centreTwice(Graph &graph) {
  return rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    const Node *mean = applies(node, BinaryFn::Sub) ? node.input(1)->producer() : nullptr;
    if (!mean || mean != reductionOf(node.input(1), ReduceKind::Mean) ||
        mean->input() != node.input(0) || !isFloat(node.output()->element()))
      return nullptr;
    Value *deviation = builder.add(node.op(), node.inputs());
    return builder.binary(BinaryFn::Sub, deviation, builder.add(mean->op(), {deviation}));
  });
}

} // namespace dlac::nvdla::backend
