#include "targets/nvdla/lower/Functions.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

constexpr FitGoal kSeed{.isPositive = true, .isRelative = true, .isSeed = true};

/// The logarithm to base 2 with a straight line in each octave, which an exponential table holds
/// without error. 0 counts as a quarter of the least fp16 number.
double octavesOf(double x) {
  x = std::max(x, 0x1p-26);
  return std::ilogb(x) + std::ldexp(x, -std::ilogb(x)) - 1;
}

double fromOctaves(double octaves) {
  return std::ldexp(1 + octaves - std::floor(octaves), int(std::floor(octaves)));
}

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
  const auto toOctaves = context.lutFunctions.of(
      text("octaves from ", first), [=](double v) { return octavesOf(v) - first; }, kSeed);
  const auto raise = [=](double count) -> double {
    const double octaves = count + first;
    if (octaves > 16 || octaves < octavesOf(least))
      return NAN;
    // An entry that is not defined is 0, which suits what stands for 0.
    return octaves < -25 && exponent > 0 ? NAN : std::pow(fromOctaves(octaves), exponent);
  };
  // Over a wide range, the first octaves get the finer table.
  const auto toPower = context.lutFunctions.of(text("(2^x)^", exponent, " from ", least), raise,
                                               {.isRelative = true, .isSeed = first == 0});
  return StepBuilder(context, x).table(toOctaves).table(toPower).finish();
}

} // namespace dlac::nvdla::backend
