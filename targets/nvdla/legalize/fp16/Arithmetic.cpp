#include "targets/nvdla/legalize/fp16/Arithmetic.h"

#include "passes/Match.h"

#include <cfloat>

namespace dlac::nvdla::backend {

Value *poleOperand(const Node &node) {
  if (applies(node, BinaryFn::Div))
    return node.input(1);
  const bool isInverse =
      applies(node, UnaryFn::Reciprocal) ||
      (applies(node, BinaryFn::Pow) && uniformValue(node.input(1)).value_or(0) < 0);
  return isInverse ? node.input() : nullptr;
}

std::optional<double> guardOf(const Value *value) {
  const Node *node = value->producer();
  std::optional<double> guard;
  if (producerOf(value, UnaryFn::Clip) && node->as<UnaryOp>()->beta >= FLT_MAX)
    guard = node->as<UnaryOp>()->alpha;
  else if (producerOf(value, BinaryFn::Add) || producerOf(value, BinaryFn::Max))
    guard = uniformValue(node->input(node->input(0)->constant() ? 0 : 1));
  return guard && *guard > 0 ? guard : std::nullopt;
}

Value *withNumber(Builder &builder, BinaryFn fn, Value *x, double number) {
  return builder.binary(fn, x, builder.scalar(x->element(), number));
}

Value *times(Builder &builder, Value *x, double factor) {
  if (factor == 1)
    return x;
  return x->constant() ? mappedConstant(builder, *x, [&](double number) { return number * factor; })
                       : withNumber(builder, BinaryFn::Mul, x, factor);
}

Value *mappedConstant(Builder &builder, const Value &constant,
                      llvm::function_ref<double(double)> function) {
  Tensor result(constant.type());
  for (int64_t i = 0; i < result.elementCount(); ++i)
    result.setNumber(i, function(constant.constant()->numberAt(i)));
  return builder.constant(std::move(result));
}

} // namespace dlac::nvdla::backend
