// A tensor as a mantissa times a power, or the exponential, of a unit that blocks of its elements
// share. Unit and mantissa both fit fp16 where the tensor itself does not.
#pragma once

#include "ir/Builder.h"

namespace dlac::nvdla::backend {

/// gain * mantissa * unit^degree, or gain * mantissa * exp(unit * degree).
struct BlockFloat {
  bool isExponential = false;
  double degree = 2;
  /// Broadcast against the mantissa. Both are null while `factors` is all there is.
  Value *unit = nullptr;
  /// Null for 1.
  Value *mantissa = nullptr;
  double gain = 1;
  /// The size of the mantissa's largest elements.
  double most = 1;
  /// Until a unit is chosen: the two factors of a product, or the base of a power.
  SmallVector<Value *, 2> factors;
};

/// Builds the nodes that compute on block floats.
class BlockArithmetic {
public:
  explicit BlockArithmetic(Builder &builder) : builder_(builder) {}

  /// In a unit that is the same along these axes, so that a sum over them can take its mantissa.
  BlockFloat sharedAlong(const BlockFloat &x, const Ints &axes);
  /// `fn` is Add or Max. Both have one degree.
  BlockFloat combined(BinaryFn fn, const BlockFloat &a, const BlockFloat &b);
  /// The same with a positive number. Nothing if that is too large for any unit.
  std::optional<BlockFloat> combined(BinaryFn fn, const BlockFloat &a, double number);
  /// An ordinary tensor as a block float of this degree, which is not exponential.
  BlockFloat ofTensor(Value *x, double degree);
  /// `bound` is the factor's largest magnitude, which may be infinite.
  BlockFloat timesTensor(const BlockFloat &x, Value *factor, double bound);
  /// The number, which is not negative, stands where the condition is `numberIf`.
  std::optional<BlockFloat> selected(Value *condition, const BlockFloat &x, double number,
                                     bool numberIf);
  BlockFloat raised(const BlockFloat &x, double exponent);
  /// Their degrees are opposite.
  BlockFloat product(const BlockFloat &a, const BlockFloat &b);
  /// Applies an operator that only moves elements.
  BlockFloat moved(const BlockFloat &x, const Node &node);

  /// The plain tensor, times `factor` if that is not null.
  Value *valueOf(const BlockFloat &x, Value *factor = nullptr);
  Value *logarithmOf(const BlockFloat &x);

private:
  std::optional<double> unitFor(const BlockFloat &x, double number);
  Value *unitOf(const BlockFloat &x);
  Value *floored(const BlockFloat &x, Value *unit, double least = 0);
  BlockFloat inUnit(const BlockFloat &x, Value *unit);
  BlockFloat settled(const BlockFloat &x);
  Value *timesPower(Value *x, Value *base, double exponent);
  Value *multiply(Value *a, Value *b);

  Builder &builder_;
};

} // namespace dlac::nvdla::backend
