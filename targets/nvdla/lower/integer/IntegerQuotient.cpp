// Division by a tensor in int8: a product with each digit of the divisor's reciprocal.
#include "analysis/Measurement.h"
#include "targets/nvdla/lower/integer/Integer.h"
#include "targets/nvdla/lower/integer/Rows.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

Operand lowerIntegerQuotient(Context &context, const Node &node) {
  using Kind = SdpStep::Kind;
  const Operand dividend = context.operand(node.input(0)), divisor = context.operand(node.input(1));
  const Ints shape = node.output()->sizes();
  // The reciprocal is at most 1 in this unit, and its first digit should have most of its bits.
  double least = node.input(1)->quantization->scale;
  if (const Measurement *measured = node.input(1)->measured.get();
      measured && !measured->extremes.contains(0))
    least = std::max(
        least, std::min(std::abs(measured->extremes.least), std::abs(measured->extremes.most)) / 4);
  QuantParams scaled = laterQuantParams(*node.output()).value();
  scaled.scale *= least;

  const Layout layout = divisor.ownLayout();
  const Placed placed = context.placeCompactly(divisor.view, layout);
  std::optional<Operand> sum;
  for (const Box &digit :
       digitsOf(context, placed.box, "1/x", {.slope = 1 / least, .exponent = -1}, 2)) {
    Operand first = dividend, second = operandOf({digit, placed.lanes}, layout, divisor.shape);
    if (first.isConstant())
      std::swap(first, second);
    // No term has another sign than the quotient, or is larger.
    Operand term = quantizedWith(
        StepBuilder(context, context.expand(first, shape)).apply(Kind::Mul, second).finish(),
        scaled);
    sum = sum ? quantizedWith(StepBuilder(context, term).apply(Kind::Add, *sum).finish(), scaled)
              : term;
  }
  return StepBuilder(context, *sum).apply(Kind::Mul, 1 / least).finish();
}

} // namespace dlac::nvdla::backend
