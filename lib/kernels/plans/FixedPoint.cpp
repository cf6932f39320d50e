#include "kernels/plans/FixedPoint.h"

#include "kernels/plans/Formulas.h"
#include "kernels/plans/Planners.h"

#define FIXED_CALL(function, ...)                                                                  \
  callFormula(ElementType::I64, {#function, host::mapScalar<&IntegerKernels<int8_t>::function>},   \
              {__VA_ARGS__})

namespace dlac {
namespace {

template <class T>
struct IntegerKernels {
#include "kernels/c/fixed_point.inc"
#include "kernels/c/window.inc"

#include "kernels/c/integer_layers.inc"
};

using A = Argument;
using EncodedTypes = host::TypeList<host::Match::Exact, int8_t, uint8_t, int16_t>;

Formula int32Formula(int64_t number) {
  return constantFormula(ElementType::I32, double(number));
}

/// This and the next give i64.
Formula requantized(const RequantizeOp &op, ArrayRef<Formula> in) {
  Formula x = castFormula({ElementType::I64}, in[0]);
  if (op.input.zeroPoint != 0 || op.inputShift != 0)
    x = FIXED_CALL(centre_integer, x, int32Formula(op.input.zeroPoint),
                   int32Formula(op.inputShift));
  if (in.size() > 1)
    x = op.rounding == ProductRounding::Twice  ? FIXED_CALL(rescale_twice, x, in[1], in[2])
        : op.rounding == ProductRounding::Once ? FIXED_CALL(rescale_once, x, in[1], in[2])
                                               : FIXED_CALL(rescale_as_double, x, in[1], in[2]);
  return FIXED_CALL(offset_integer, x, int32Formula(op.output.zeroPoint),
                    int32Formula(op.lowestResult()), int32Formula(op.highestResult()));
}

Formula approximated(const FixedPointOp &op, const Formula &operand) {
  const Formula x = castFormula({ElementType::I64}, operand);
  const Formula integerBits = int32Formula(op.integerBits);
  const Formula bits = int32Formula(elementBits(operand.element) - 1);
  switch (op.fn) {
  case FixedPointFn::Exp:
    return FIXED_CALL(fixed_exp, x, integerBits, bits);
  case FixedPointFn::Logistic:
    return FIXED_CALL(fixed_logistic, x, integerBits, bits);
  case FixedPointFn::Tanh:
    return FIXED_CALL(fixed_tanh, x, integerBits, bits);
  case FixedPointFn::Log:
    return FIXED_CALL(fixed_log, x);
  case FixedPointFn::Reciprocal:
    return FIXED_CALL(fixed_reciprocal, x);
  case FixedPointFn::InverseSqrt:
    return FIXED_CALL(inverse_sqrt, x);
  case FixedPointFn::InverseSqrtExponent:
    return FIXED_CALL(inverse_sqrt_exponent, x);
  case FixedPointFn::LeadingZeros:
    return FIXED_CALL(leading_zeros, x);
  }
  llvm_unreachable("every function has a case");
}

Formula quantizedAway(const QuantizeAwayOp &op, const Formula &x) {
  const Formula steps =
      FIXED_CALL(quantize_away, x, constantFormula(ElementType::F32, op.output.scale));
  return requantized({.storage = op.storage, .output = op.output}, steps);
}

/// The arguments that both kinds of sums start with.
std::vector<Argument> sumArguments(const IntegerSums &sums, const Node &node,
                                   const RequantizeOp *epilogue) {
  Shape record{sums.input.zeroPoint, sums.weights.zeroPoint, elementBytes(sums.sum),
               elementBytes(node.output()->element())};
  if (epilogue)
    record.append({int64_t(epilogue->rounding), node.input(3)->type().elementCount() != 1,
                   epilogue->output.zeroPoint, epilogue->lowestResult(),
                   epilogue->highestResult()});
  record.resize(9);
  return {A::task(),     A::result(),   A::operand(0), A::operand(1),
          A::operand(2), A::operand(3), A::operand(4), A::records("integer_sums", {record})};
}

double productFlops(const Value &elements, Dim depth) {
  return 2 * double(elements.type().elementCount().most()) * double(depth.most());
}

Argument imageAxes(const Window &window, const Node &node) {
  const Shape &x = node.input()->shape(), &y = node.output()->shape();
  return windowAxes(window, {x[0], x[3], x[1], x[2]}, {y[0], y[3], y[1], y[2]});
}

Dim imageRows(const Node &node) {
  return node.output()->dim(0) * node.output()->dim(1);
}

template <class Sums>
Plan planBareSums(const Sums &op, const Node &node) {
  return planIntegerSums(op, node, nullptr);
}

Plan planIntegerPool(const IntegerPoolOp &op, const Node &node) {
  return {
      .calls = {{DLAC_KERNEL(IntegerKernels, integer_pool, EncodedTypes, node.input()->element()),
                 {A::task(), A::result(), A::operand(0), node.input()->dim(3),
                  op.kind == PoolKind::Average, imageAxes(op.window, node)},
                 imageRows(node)}},
      .flops = productFlops(*node.output(), product(op.window.kernel)) / 2};
}

Plan planIntegerResize(const IntegerResizeOp &op, const Node &node) {
  const Value &x = *node.input();
  std::vector<Shape> axes;
  for (const int64_t axis : {1, 2})
    axes.push_back({x.dim(axis), node.output()->dim(axis),
                    op.coordinates == ResizeCoordinates::AlignCorners,
                    op.coordinates == ResizeCoordinates::HalfPixel});
  return {
      .calls = {{x.element() == ElementType::U8
                     ? DLAC_PLAIN_KERNEL(IntegerKernels, resize_unsigned)
                     : DLAC_KERNEL(IntegerKernels, integer_resize, EncodedTypes, x.element()),
                 {A::task(), A::result(), A::operand(0), x.dim(3), A::records("linear_axis", axes)},
                 imageRows(node)}},
      .flops = productFlops(*node.output(), 4)};
}

Plan planIntegerSoftmax(const IntegerSoftmaxOp &op, const Node &node) {
  const Value &x = *node.input();
  const AxisSplit split(x.shape(), x.rank() - 1);
  return {.calls = {{DLAC_KERNEL(IntegerKernels, integer_softmax, EncodedTypes, x.element()),
                     {A::task(), A::result(), A::operand(0), A::operand(1), split.size,
                      elementBytes(op.storage), lowestInteger(op.storage)},
                     split.outer}},
          .flops = productFlops(x, 2)};
}

Plan planLookup(const LookupOp &, const Node &node) {
  const Value &x = *node.input();
  return {.calls = {{DLAC_KERNEL(IntegerKernels, lookup, EncodedTypes, x.element()),
                     {A::result(), A::operand(0), A::operand(1), x.type().elementCount()}}},
          .overwritable = {0}};
}

} // namespace

bool isFixedPointwise(const Node &node) {
  return node.as<RequantizeOp>() || node.as<QuantizeAwayOp>() || node.as<FixedPointOp>();
}

Formula fixedPointFormula(const Node &node, ArrayRef<Formula> operands) {
  const auto *requantize = node.as<RequantizeOp>();
  const auto *quantize = node.as<QuantizeAwayOp>();
  return castFormula({node.output()->element()},
                     requantize ? requantized(*requantize, operands)
                     : quantize ? quantizedAway(*quantize, operands[0])
                                : approximated(*node.as<FixedPointOp>(), operands[0]));
}

Plan planIntegerSums(const IntegerConvOp &op, const Node &node, const RequantizeOp *epilogue) {
  const Value &weights = *node.input(1);
  std::vector<Argument> arguments = sumArguments(op.sums, node, epilogue);
  arguments.insert(arguments.end(), {op.groups, weights.dim(2), floorDiv(weights.dim(3), op.groups),
                                     op.transposed, imageAxes(op.window, node)});
  return {
      .calls = {{DLAC_KERNEL(IntegerKernels, integer_conv, EncodedTypes, node.input()->element()),
                 arguments, imageRows(node)}},
      .flops = productFlops(*node.output(), AxisSplit(weights.shape(), 3).outer)};
}

Plan planIntegerSums(const IntegerMatMulOp &op, const Node &node, const RequantizeOp *epilogue) {
  const Value &x = *node.input();
  const AxisSplit split(x.shape(), x.rank() - 1);
  std::vector<Argument> arguments = sumArguments(op.sums, node, epilogue);
  arguments.insert(arguments.end(), {node.input(1)->rank() == 2 ? split.outer : x.dim(x.rank() - 2),
                                     split.size, node.output()->shape().back()});
  return {.calls = {{DLAC_KERNEL(IntegerKernels, integer_matmul, EncodedTypes, x.element()),
                     arguments, split.outer}},
          .flops = productFlops(*node.output(), split.size)};
}

std::optional<Plan> planIntegerNode(const Node &node) {
  return planWith(node, planBareSums<IntegerConvOp>, planBareSums<IntegerMatMulOp>, planIntegerPool,
                  planIntegerResize, planIntegerSoftmax, planLookup);
}

} // namespace dlac
