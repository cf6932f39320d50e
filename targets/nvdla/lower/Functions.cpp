#include "targets/nvdla/lower/Functions.h"

#include "targets/nvdla/ir/sdp/Formula.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

constexpr FitGoal kSeed{.isPositive = true, .isRelative = true, .isSeed = true};

} // namespace

Operand sign(Context &context, const Operand &x) {
  // Times 2^24, the least fp16 number is 1.
  StepBuilder steps(context, x);
  return steps.apply(Kind::Mul, 0x1p24).apply(Kind::Min, 1).apply(Kind::Max, -1).finish();
}

Operand reciprocal(Context &context, const Operand &x) {
  const auto seed = context.lutFunctions.of(
      "1/x", [](double v) { return 1 / v; }, kSeed);
  Operand y = StepBuilder(context, x).apply(Kind::PRelu, -1).table(seed).finish();
  y = StepBuilder(context, sign(context, x)).apply(Kind::Mul, y).finish();
  for (int round = 0; round < 2; ++round) {
    StepBuilder steps(context, y);
    y = steps.apply(Kind::Mul, x)
            .apply(Kind::Add, -2)
            .apply(Kind::Mul, -1)
            .apply(Kind::Mul, y)
            .finish();
  }
  return y;
}

Operand inverseRoot(Context &context, const Operand &x) {
  const auto seed = context.lutFunctions.of(
      "1/sqrt", [](double v) { return 1 / std::sqrt(v); }, kSeed);
  Operand inverse = StepBuilder(context, x).table(seed).finish();
  for (int round = 0; round < 2; ++round) {
    StepBuilder steps(context, inverse);
    steps.apply(Kind::Mul, x).apply(Kind::Mul, inverse).apply(Kind::Mul, -0.5);
    inverse = steps.apply(Kind::Add, 1.5).apply(Kind::Mul, inverse).finish();
  }
  return inverse;
}

Operand squareRoot(Context &context, const Operand &x) {
  return StepBuilder(context, inverseRoot(context, x)).apply(Kind::Mul, x).finish();
}

Operand logarithm(Context &context, const Operand &x) {
  const auto seed = context.lutFunctions.of(
      "log", [](double v) { return std::log(v); }, kSeed);
  // Tabulated at half the exponent and applied twice, so that it stays far from fp16's limits.
  // The logarithm of all but the least fp16 number lies in -16..12.
  const auto root = context.lutFunctions.of(
      "exp(-x/2)", [](double v) { return v > 12 || v <= -16 ? NAN : std::exp(-v / 2); },
      {.isRelative = true, .isSeed = true});
  const Operand guess = StepBuilder(context, x).table(seed).finish();
  const Operand factor = StepBuilder(context, guess).table(root).finish();
  StepBuilder steps(context, factor);
  steps.apply(Kind::Mul, x).apply(Kind::Mul, factor).apply(Kind::Add, -1);
  return steps.apply(Kind::Add, guess).finish();
}

Operand power(Context &context, const Operand &x, double exponent, double least) {
  // The count starts at `least`, since fp16 holds a count near 0 with more digits.
  const double first = least > 0 ? octavesOf(least) : 0;
  const auto toOctaves = context.lutFunctions.of(text("octaves from ", first),
                                                 Formula{Formula::Kind::Octaves, first}, kSeed);
  const Formula raise{
      .kind = Formula::Kind::PowerOfOctaves, .offset = first, .exponent = exponent, .least = least};
  // Over a wide range, the first octaves get the finer table.
  const auto toPower = context.lutFunctions.of(text("(2^x)^", exponent, " from ", least), raise,
                                               {.isRelative = true, .isSeed = first == 0});
  return StepBuilder(context, x).table(toOctaves).table(toPower).finish();
}

} // namespace dlac::nvdla::backend
