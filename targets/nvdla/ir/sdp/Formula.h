// The LUT functions that lowering makes up for int8 layers. Their tables are filled late, once the
// scales are known, so the text form has to carry the function itself.
#pragma once

namespace dlac::nvdla::backend {

/// The logarithm to base 2 with a straight line in each octave, which an exponential table holds
/// without error. 0 counts as a quarter of the least fp16 number.
double octavesOf(double x);

struct Formula {
  enum class Kind {
    /// (offset + slope * x)^exponent
    Power,
    /// octavesOf(x) - offset
    Octaves,
    /// y^exponent, for the y with octavesOf(y) = x + offset. NaN where y is under `least`.
    PowerOfOctaves,
  };

  Kind kind = Kind::Power;
  double offset = 0, slope = 1, exponent = 1, least = 0;

  double operator()(double x) const;
};

} // namespace dlac::nvdla::backend
