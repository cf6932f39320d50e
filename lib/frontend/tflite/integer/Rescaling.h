// Changes of scale in fixed point. A factor is computed in f64 or f32 as in LiteRT, since its
// last bits decide a rare rounding.
#pragma once

#include "frontend/tflite/graph/OperatorImport.h"

namespace dlac::importer::tflite {

/// See fractionBits().
struct FixedFactor {
  int64_t multiplier = 0;
  int64_t exponent = 0;
};

FixedFactor toFixedPoint(double factor, ProductRounding rounding = ProductRounding::Twice);

/// The real bounds of a fused activation. Refuses one that is no clamp.
std::pair<float, float> boundsOf(schema::Activation activation);

/// Gives the operator's result its type, scale and zero point, and clamps it to those real bounds.
RequantizeOp toResult(const OperatorImport &n, std::pair<float, float> bounds);
RequantizeOp toResult(const OperatorImport &n,
                      schema::Activation activation = schema::Activation_NONE);

/// With one factor, or one for each index of the last axis.
Value *rescale(Emitter &e, const RequantizeOp &op, Value *x, ArrayRef<double> factors);
Value *rescaleBy(Emitter &e, const RequantizeOp &op, Value *x, ArrayRef<FixedFactor> factors);
/// With factors that the run computes.
Value *rescaleBy(Emitter &e, const RequantizeOp &op, Value *x, Value *multipliers,
                 Value *exponents);

/// The operator's result, from sums of up to `count` centred i8 that have the first operand's
/// scale.
Value *rescaleSumOfBytes(OperatorImport &n, Value *sums, int64_t count);

/// x less its zero point, as i32.
Value *centred(Emitter &e, Value *x, const Encoding &encoding);
Value *saturated(Emitter &e, Value *x, ElementType to);
/// x / 2^shift, with ties away from 0, for i32 between -2^30 and 2^30.
Value *roundingShift(Emitter &e, Value *x, int64_t shift, const RequantizeOp &op = {});

/// The exponent of a scale that is a power of two, to within a thousandth.
std::optional<int64_t> exponentOf(double scale);

/// C's round(), whose ties go away from 0.
Value *roundAway(Emitter &e, Value *x);

} // namespace dlac::importer::tflite
