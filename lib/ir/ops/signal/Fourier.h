#pragma once

#include "ir/Op.h"

namespace dlac {

/// The discrete Fourier transform of x: [..., samples, parts], in f32 or f64. The parts are real,
/// or real and imaginary. Samples that are missing count as zeros, and surplus ones are left out.
struct FourierOp {
  static constexpr char kName[] = "fourier";
  Dim length = 1;
  /// It then divides by the length.
  bool inverse = false;
  /// The spectrum leaves out the half that mirrors the other, and the signal is real.
  bool onesided = false;

  Dim bins() const { return onesided ? floorDiv(length, 2) + 1 : length; }
  Dim inputs() const { return inverse ? bins() : length; }
  Dim outputs() const { return inverse ? length : bins(); }
  int64_t outputParts() const { return inverse && onesided ? 1 : 2; }

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
