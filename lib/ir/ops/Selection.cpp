#include "ir/ops/Selection.h"

namespace dlac {
namespace {

using enum ElementType;

void expectRoom(Dim count, int64_t most) {
  if (count.symbolName().empty() || count.least() != 0 || count.most() < most)
    refuse("its count is ", count, ", but must be a symbol that covers 0..", most);
}

} // namespace

void TopKOp::fields(FieldVisitor &visit) {
  visit("axis", axis);
  visit("k", k);
  visit("largest", largest);
}

Types TopKOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectArithmetic(0);
  in.expectAxis(0, axis);
  Shape shape = in[0].shape;
  if ((k - shape[axis]).least() > 0)
    refuse("k is ", k, ", more than axis ", axis, " of ", in[0], " holds");
  shape[axis] = k;
  return {{in[0].element, shape}, {I64, shape}};
}

void NonZeroOp::fields(FieldVisitor &visit) {
  visit("count", count);
}

Types NonZeroOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectElement(0, Bool);
  in.expectRank(0, 1);
  expectRoom(count, in[0].shape[0].most());
  return {{I64, {count}}};
}

void UniqueOp::fields(FieldVisitor &visit) {
  visit("count", count);
  visit("sorted", sorted);
}

Types UniqueOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectArithmetic(0);
  in.expectRank(0, 2);
  expectRoom(count, in[0].shape[0].most());
  return {{I64, {count}}, {I64, {in[0].shape[0]}}, {I64, {count}}};
}

Types SearchOp::infer(const Operands &in) const {
  in.expectCount(2);
  in.expectArithmetic(0);
  in.expectRank(0, 2);
  in.expectRank(1, 2);
  in.expectType(1, {in[0].element, {in[0].shape[0], in[1].shape[1]}});
  return {{I64, in[1].shape}};
}

void NonMaxSuppressionOp::fields(FieldVisitor &visit) {
  visit("count", count);
  visit("center_point_box", centerPointBox);
}

Types NonMaxSuppressionOp::infer(const Operands &in) const {
  in.expectCount(5);
  in.expectElement(1, F32);
  in.expectRank(1, 3);
  in.expectType(0, {F32, {in[1].shape[0], in[1].shape[2], 4}});
  in.expectType(2, {I64, {}});
  in.expectType(3, {F32, {}});
  in.expectType(4, {F32, {}});
  expectRoom(count, 0);
  return {{I64, {count, 3}}};
}

} // namespace dlac
