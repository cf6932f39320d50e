// Operators that move a window over the spatial axes of an [N, C, spatial...] tensor.
#pragma once

#include "ir/Op.h"

namespace dlac {

/// One entry for each spatial axis in each list. Pads are not negative, except in ConvTransposeOp.
struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints padsBegin;
  Ints padsEnd;

  /// Stride and dilation 1, no padding.
  static Window dense(ArrayRef<int64_t> kernel);

  int64_t rank() const { return int64_t(kernel.size()); }
  /// The input positions from the first tap to the last.
  int64_t extent(int64_t axis) const;
  bool isPadded() const;
  void fields(FieldVisitor &visit);
  bool operator==(const Window &) const = default;
};

/// (x, weights: [K, C / groups, kernel...], bias?: [K]), in f32, f64 or i32.
struct ConvOp {
  static constexpr char kName[] = "conv";
  Window window;
  int64_t groups = 1;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x, weights: [C, K / groups, kernel...], bias?: [K]). The pads crop the full result, and a
/// negative pad extends it: ONNX's output_padding is taken off padsEnd.
struct ConvTransposeOp {
  static constexpr char kName[] = "conv_transpose";
  Window window;
  int64_t groups = 1;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

enum class PoolKind { Max, Average };
ArrayRef<StringRef> spellings(PoolKind);

/// With ceilMode a last, partial window is kept if it starts before the end padding. What it
/// covers beyond the padding never counts towards an average.
struct PoolOp {
  static constexpr char kName[] = "pool";
  PoolKind kind = PoolKind::Max;
  Window window;
  bool ceilMode = false;
  bool countIncludePad = false;
  /// Max only: a second result gives each maximum's row-major index in the whole input, as i64.
  bool withIndices = false;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
