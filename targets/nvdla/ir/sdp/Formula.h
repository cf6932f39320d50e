// The LUT functions that lowering makes up for int8 layers. Their tables are filled late, once the
// scales are known, so the text form has to carry the function itself.
#pragma once

#include <cstdint>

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
    /// exp(offset + slope * x)
    Exponential,
    /// log(offset + slope * x)
    Logarithm,
  };
  /// A digit and its sign fill an int8.
  static constexpr double kDigitBase = 128;

  Kind kind = Kind::Power;
  double offset = 0, slope = 1, exponent = 1, least = 0;
  /// It is taken off the result.
  double less = 0;
  /// Unless 0, the result is brought within -1..1, and only this one of so many digits behind the
  /// point is kept. The last has all that remains.
  int64_t digit = 0, digits = 0;

  double operator()(double x) const;
};

} // namespace dlac::nvdla::backend
