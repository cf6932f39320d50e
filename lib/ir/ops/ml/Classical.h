// What classical machine learning needs besides products and element-wise operators.
#pragma once

#include "ir/Op.h"

namespace dlac {

enum class LeafReduction { Sum, Min, Max };
ArrayRef<StringRef> spellings(LeafReduction);

/// The words of a row of ForestOp's nodes. The threshold has the bits of x's type.
enum ForestWord { kForestNext, kForestTest, kForestThreshold };

/// Decision trees: (x: [rows, features], roots: i32[trees], nodes: i32[N, 3 for f32 or 4 for f64],
/// targets: i32[W], weights: [W]) gives [rows, targets]. All but x are constants.
///
/// A branch tests the feature `test / 2`. It goes to the node `next + 1` if that is above the
/// threshold, or is NaN and `test` is odd, and else to `next`. Both stand before the branch.
/// A leaf has a negative `next`, and a `test` of 0. Its weights start at `-next - 1`, and the first
/// word of its threshold counts them. A target that gets no weight is 0.
struct ForestOp {
  static constexpr char kName[] = "forest";
  int64_t targets = 1;
  LeafReduction reduction = LeafReduction::Sum;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (chances: [rows, pairs]) gives each class's probability, as [rows, classes]. The pairs of
/// classes are (0, 1), (0, 2), ..., (1, 2), ..., and a chance is that of the first against the
/// second.
struct CouplingOp {
  static constexpr char kName[] = "coupling";
  int64_t classes = 2;

  void fields(FieldVisitor &visit) { visit("classes", classes); }
  Types infer(const Operands &in) const;
};

} // namespace dlac
