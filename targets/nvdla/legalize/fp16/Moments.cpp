// Means and variances, in the forms that fp16 computes well.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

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

double countOf(const Node &sum) {
  return double(product(sum.input()->sizes())) /
         double(std::max<int64_t>(product(sum.output()->sizes()), 1));
}

Value *meanFor(const Node &sum, const Value &shaped, Builder &builder) {
  Value *mean = builder.add(ReduceOp{ReduceKind::Mean, sum.as<ReduceOp>()->axes}, {sum.input()});
  return builder.reshape(mean, shaped.shape());
}

/// A block float takes care of these.
bool isPower(const Value *x) {
  return producerOf(x, UnaryFn::Exp) || producerOf(x, BinaryFn::Mul) ||
         producerOf(x, BinaryFn::Pow) || x->producedBy<SelectOp>();
}

/// An L1 norm: x / sum(|x|) becomes x / mean(|x|) / n, since the sum may overflow.
Value *divideByMean(Node &node, Builder &builder) {
  constexpr double kLeastCount = 16;
  Value *x = node.input(0), *divisor = node.input(1);
  const std::optional<double> guard = guardOf(divisor);
  const Node *sum = reductionOf(guard ? divisor->producer()->input() : divisor, ReduceKind::Sum);
  if (!sum || isPower(x) || countOf(*sum) < kLeastCount || countOf(*sum) > kHalfMax)
    return nullptr;
  const Node *abs = producerOf(sum->input(), UnaryFn::Abs);
  if ((abs ? abs->input() : sum->input()) != x || !divisor->soleUser())
    return nullptr;
  Value *mean = meanFor(*sum, guard ? *divisor->producer()->input() : *divisor, builder);
  if (guard)
    mean = withNumber(builder, producerOf(divisor, BinaryFn::Add) ? BinaryFn::Add : BinaryFn::Max,
                      mean, *guard / countOf(*sum));
  return times(builder, builder.binary(BinaryFn::Div, x, mean), 1 / countOf(*sum));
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
  const double count = countOf(*sum);
  Value *mean = meanFor(*sum, *node.output(), builder);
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
  if (applies(node, BinaryFn::Div) && !node.input(1)->constant())
    return divideByMean(node, builder);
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
