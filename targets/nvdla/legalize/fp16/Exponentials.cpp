// What goes into an exponential, and what comes out of one into a logarithm, lies far outside
// fp16's range where the result does not.
#include "analysis/HalfRange.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "passes/Match.h"
#include "support/Half.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

namespace dlac::nvdla::backend {
namespace {

/// The largest magnitude that the hardware takes for this operand, if it can hold a mask; else 0.
double limitOfMask(const Node &node, size_t index) {
  if (!isFloat(node.output()->element()))
    return 0;
  if (applies(node, BinaryFn::Mul))
    return kLargestFactor;
  const bool isTerm = applies(node, BinaryFn::Add) || applies(node, BinaryFn::Sub) ||
                      node.as<SelectOp>() || node.as<PadOp>() || node.as<ConcatOp>() ||
                      (hasConstantWeights(node) && index == 2);
  return isTerm ? kHalfMax : 0;
}

/// Whether the constant puts some elements of the result far below 0, and none far above.
bool masksSome(const Node &node, const Tensor &constant) {
  const double most = std::ranges::max(constant.asFloats().data<float>());
  const bool addsToAll = applies(node, BinaryFn::Add) || sumsProducts(node);
  return !applies(node, BinaryFn::Sub) && most <= kHalfMax && (!addsToAll || most >= -kHalfMax);
}

} // namespace

Value *clampMask(Node &node, Builder &builder) {
  SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
  for (size_t index = 0; index < operands.size(); ++index) {
    const double limit = limitOfMask(node, index);
    if (limit > 0 && !rangeViolation(operands[index], {}, limit).empty() &&
        mayClampMask(*node.output(), masksSome(node, *operands[index]->constant())))
      operands[index] = mappedConstant(builder, *operands[index],
                                       [&](double x) { return std::clamp(x, -limit, limit); });
  }
  return std::ranges::equal(operands, node.inputs()) ? nullptr : builder.add(node.op(), operands);
}

Value *protectLogarithm(Node &node, Builder &builder) {
  constexpr double kLeastHalf = 0x1p-24;
  if (!applies(node, UnaryFn::Log))
    return nullptr;
  Value *x = node.input();
  if (const Node *sigmoid = producerOf(x, UnaryFn::Sigmoid)) {
    Value *negated = builder.unary(UnaryFn::Neg, sigmoid->input());
    return builder.unary(UnaryFn::Neg, builder.unary(UnaryFn::Softplus, negated));
  }
  if (x->producedBy<SoftmaxOp>() && !x->producer()->as<SoftmaxOp>()->logarithm)
    return builder.add(SoftmaxOp{x->producer()->as<SoftmaxOp>()->axis, true},
                       {x->producer()->input()});
  const double guard = guardOf(x).value_or(1);
  return guard < kLeastHalf
             ? withNumber(builder, BinaryFn::Max, builder.unary(UnaryFn::Log, x), std::log(guard))
             : nullptr;
}

} // namespace dlac::nvdla::backend
