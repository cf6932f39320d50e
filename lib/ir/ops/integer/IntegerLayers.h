// Layers on i8, u8 and i16 whose results are defined to the bit. Their images are NHWC, as integer
// kernels of every CPU want them.
#pragma once

#include "ir/ops/Elementwise.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "ir/ops/integer/FixedPoint.h"

namespace dlac {

/// Sums of products of two operands, each less its zero point, and a bias of the result's type. A
/// RequantizeOp makes a layer of them.
struct IntegerSums {
  Encoding input;
  /// The scale of constant weights is not used: the multipliers behind the sums give theirs.
  Encoding weights;
  /// i32, which wraps around, or i64.
  ElementType sum = ElementType::I32;

  void fields(FieldVisitor &visit);
};

/// (x: [N, H, W, C], weights: i8[height, width, C / groups, K], bias?: [K]) gives [N, H', W', K].
/// Padding stands for 0. If transposed, the window is as in ConvTransposeOp.
struct IntegerConvOp {
  static constexpr char kName[] = "integer_conv";
  IntegerSums sums;
  Window window;
  int64_t groups = 1;
  bool transposed = false;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x: [batch..., M, K], weights: i8[N, K] or i8[batch..., N, K], bias?: [N]) gives
/// [batch..., M, N].
struct IntegerMatMulOp {
  static constexpr char kName[] = "integer_matmul";
  IntegerSums sums;

  void fields(FieldVisitor &visit) { sums.fields(visit); }
  Types infer(const Operands &in) const;
};

/// (x: [N, H, W, C]). An average leaves the padding out, and rounds ties away from the integer 0.
struct IntegerPoolOp {
  static constexpr char kName[] = "integer_pool";
  PoolKind kind = PoolKind::Max;
  Window window;
  Encoding encoding;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x: [N, H, W, C]), interpolated linearly: with weights of 10 bits, or for u8 in f32.
struct IntegerResizeOp {
  static constexpr char kName[] = "integer_resize";
  Dim height;
  Dim width;
  /// HalfPixel, AlignCorners or Asymmetric.
  ResizeCoordinates coordinates = ResizeCoordinates::Asymmetric;
  Encoding encoding;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x: i8 or u8, exponentials: i32[256]), along the last axis. Entry d is exp(-beta * scale * d)
/// with 31 bits behind the point. The results divide the whole range of `storage` between 0 and 1.
struct IntegerSoftmaxOp {
  static constexpr char kName[] = "integer_softmax";
  Encoding input;
  double beta = 1;
  /// i8, u8 or i16.
  ElementType storage = ElementType::I8;

  Encoding output() const;
  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x, table), of one type. For bytes the table has an entry for each, from the least on. For i16
/// it has one for every 128th number and for 32768, between which it is interpolated.
struct LookupOp {
  static constexpr char kName[] = "lookup";
  /// Whether the other fields say what the table approximates.
  bool hasFunction = false;
  UnaryOp function;
  Encoding input;
  Encoding output;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// What the result stands for, if the operator is one of fixed-point arithmetic that says so.
std::optional<Encoding> resultEncoding(const Op &op);

} // namespace dlac
