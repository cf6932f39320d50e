// Operators that choose elements by their values. A `count` is a symbol that the node binds.
#pragma once

#include "ir/Op.h"

namespace dlac {

/// Gives the values and the i64 indices of the `k` largest or smallest elements along an axis,
/// best first. Among equals the lower index wins, and NaN is larger than any number.
struct TopKOp {
  static constexpr char kName[] = "top_k";
  int64_t axis = 0;
  Dim k;
  bool largest = true;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (mask: bool[n]) gives the indices of its true elements, as i64[count].
struct NonZeroOp {
  static constexpr char kName[] = "non_zero";
  Dim count;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// Groups the equal rows of (x: [rows, width]). It gives, as i64, each group's first row, each
/// row's group and each group's size. Groups are in sorted order, or else in order of appearance.
struct UniqueOp {
  static constexpr char kName[] = "unique";
  Dim count;
  bool sorted = true;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (sorted: [rows, K], x: [rows, M]) gives i64[rows, M]: for each element of x, how many of the
/// rising numbers in its row of `sorted` are at most that.
struct SearchOp {
  static constexpr char kName[] = "search";

  void fields(FieldVisitor &) {}
  Types infer(const Operands &in) const;
};

/// ONNX's NonMaxSuppression: (boxes: f32[batch, n, 4], scores: f32[batch, classes, n],
/// limitPerClass: i64[], overlapThreshold: f32[], scoreThreshold: f32[]) gives i64[count, 3].
struct NonMaxSuppressionOp {
  static constexpr char kName[] = "non_max_suppression";
  Dim count;
  /// A box is a centre and a size, rather than two opposite corners.
  bool centerPointBox = false;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
