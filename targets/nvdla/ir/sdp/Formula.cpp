#include "targets/nvdla/ir/sdp/Formula.h"

#include <algorithm>
#include <cmath>

namespace dlac::nvdla::backend {

double octavesOf(double x) {
  x = std::max(x, 0x1p-26);
  return std::ilogb(x) + std::ldexp(x, -std::ilogb(x)) - 1;
}

double Formula::operator()(double x) const {
  if (kind == Kind::Power)
    return std::pow(offset + slope * x, exponent);
  if (kind == Kind::Octaves)
    return octavesOf(x) - offset;
  const double octaves = x + offset, whole = std::floor(octaves);
  // An entry that is not defined is 0, which suits what stands for 0.
  if (!(octaves <= 16 && octaves >= octavesOf(least)) || (octaves < -25 && exponent > 0))
    return NAN;
  return std::pow(std::ldexp(1 + octaves - whole, int(whole)), exponent);
}

} // namespace dlac::nvdla::backend
