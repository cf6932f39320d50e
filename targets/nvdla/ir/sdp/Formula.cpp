#include "targets/nvdla/ir/sdp/Formula.h"

#include <algorithm>
#include <cmath>

namespace dlac::nvdla::backend {

double octavesOf(double x) {
  x = std::max(x, 0x1p-26);
  return std::ilogb(x) + std::ldexp(x, -std::ilogb(x)) - 1;
}

static double wholeResult(const Formula &formula, double x) {
  using enum Formula::Kind;
  const double linear = formula.offset + formula.slope * x;
  if (formula.kind == Power)
    return std::pow(linear, formula.exponent);
  if (formula.kind == Exponential)
    return std::exp(linear);
  if (formula.kind == Logarithm)
    return std::log(linear);
  if (formula.kind == Octaves)
    return octavesOf(x) - formula.offset;
  const double octaves = x + formula.offset, whole = std::floor(octaves);
  // An entry that is not defined is 0, which suits what stands for 0.
  if (!(octaves <= 16 && octaves >= octavesOf(formula.least)) ||
      (octaves < -25 && formula.exponent > 0))
    return NAN;
  return std::pow(std::ldexp(1 + octaves - whole, int(whole)), formula.exponent);
}

double Formula::operator()(double x) const {
  const double result = wholeResult(*this, x) - less;
  if (digit == 0)
    return result;
  const double most = 1 - std::pow(kDigitBase, -digits), unit = std::pow(kDigitBase, -digit);
  const double rest = std::fmod(std::clamp(result, -most, most), unit * kDigitBase);
  return digit == digits ? rest : std::trunc(rest / unit) * unit;
}

} // namespace dlac::nvdla::backend
