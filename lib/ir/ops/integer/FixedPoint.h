// Pointwise operators of fixed-point arithmetic, as TFLite defines it. No result depends on a
// `scale`: it says what the integers stand for, to a target that has arithmetic of its own.
#pragma once

#include "ir/Op.h"
#include "ir/Quantization.h"

namespace dlac {

/// What an operand's integers stand for: real = scale * (integer - zeroPoint).
struct Encoding {
  double scale = 1;
  int64_t zeroPoint = 0;

  void fields(FieldVisitor &visit, StringRef scaleName, StringRef zeroPointName);
  /// Refuses a zero point that the type cannot hold.
  void check(ElementType storage) const;
  Quantization storedAs(ElementType storage) const {
    return {storage, float(scale), int32_t(zeroPoint)};
  }
  bool operator==(const Encoding &) const = default;
};

/// The least and the greatest integer of a type of up to 32 bits.
int64_t lowestInteger(ElementType type);
int64_t highestInteger(ElementType type);

/// How a product with a multiplier becomes an integer.
enum class ProductRounding {
  /// In 32 bits, as Arm's SQRDMULH and then a shift that rounds ties away from 0.
  Twice,
  /// In 64 bits, by the multiplier's upper 16 bits, with ties upwards.
  Once,
  /// To the 53 bits of an f64, and then with ties away from 0. It takes no floating point.
  AsDouble,
};
ArrayRef<StringRef> spellings(ProductRounding);

/// A multiplier m with an exponent e stands for m * 2^(e - fractionBits).
constexpr int fractionBits(ProductRounding rounding) {
  return rounding == ProductRounding::AsDouble ? 53 : 31;
}

/// (x, multiplier?, exponent?: i32), broadcast as in BinaryOp. Takes the input's zero point off x,
/// shifts that left, multiplies and rounds, adds the output's zero point, and clamps. The
/// multiplier is i32, or i64 for AsDouble. Without one, nothing is rounded.
struct RequantizeOp {
  static constexpr char kName[] = "requantize";
  Encoding input;
  int64_t inputShift = 0;
  ProductRounding rounding = ProductRounding::Twice;
  /// i8, u8, i16 or i32. Its own range clamps too.
  ElementType storage = ElementType::I32;
  Encoding output;
  int64_t least = INT32_MIN;
  int64_t most = INT32_MAX;

  int64_t lowestResult() const { return std::max(least, lowestInteger(storage)); }
  int64_t highestResult() const { return std::min(most, highestInteger(storage)); }
  void fields(FieldVisitor &visit);
  /// Those from `rounding` on.
  void resultFields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x: f32). QuantizeOp for a whole tensor, but with ties away from 0.
struct QuantizeAwayOp {
  static constexpr char kName[] = "quantize_away";
  /// i8, u8 or i16.
  ElementType storage = ElementType::I8;
  Encoding output;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// The first three take i16 or i32 with `integerBits` before the point, and give none before it.
/// The others take i32.
enum class FixedPointFn {
  Exp, // Of numbers that are not positive.
  Logistic,
  Tanh,
  Log,                 // Of numbers from 1 on, with 12 integer bits. The result has 5.
  Reciprocal,          // The multiplier of 1 / x, whose exponent is LeadingZeros - 31.
  InverseSqrt,         // The multiplier of 1 / sqrt(x),
  InverseSqrtExponent, // and its exponent.
  LeadingZeros,
};
ArrayRef<StringRef> spellings(FixedPointFn);

/// gemmlowp's approximations, to the bit.
struct FixedPointOp {
  static constexpr char kName[] = "fixed_point";
  FixedPointFn fn = FixedPointFn::Exp;
  int64_t integerBits = 0;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// Refuses an operand that is not i8, u8 or i16, or cannot hold the zero point.
void expectEncoded(const Operands &in, size_t index, const Encoding &encoding);

} // namespace dlac
