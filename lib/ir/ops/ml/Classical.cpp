#include "ir/ops/ml/Classical.h"

#include "ir/Graph.h"

namespace dlac {
namespace {

ArrayRef<int32_t> forestTable(const Operands &in, size_t index, int64_t rank) {
  in.expectElement(index, ElementType::I32);
  in.expectRank(index, rank);
  if (!in.values[index]->constant())
    refuse("operand ", index, " must be a constant");
  return in.values[index]->constant()->data<int32_t>();
}

void expectBelow(StringRef role, int64_t index, int64_t count) {
  if (index < 0 || index >= count)
    refuse("it has the ", role, " ", index, ", outside 0..", count - 1);
}

} // namespace

ArrayRef<StringRef> spellings(LeafReduction) {
  static constexpr StringRef words[] = {"sum", "min", "max"};
  return words;
}

void ForestOp::fields(FieldVisitor &visit) {
  visit("targets", targets);
  visit("reduction", reduction);
}

Types ForestOp::infer(const Operands &in) const {
  in.expectCount(5);
  in.expectFloat(0);
  in.expectRank(0, 2);
  const ArrayRef<int32_t> roots = forestTable(in, 1, 1), words = forestTable(in, 2, 2);
  for (const int32_t target : forestTable(in, 3, 1))
    expectBelow("target", target, targets);
  in.expectType(4, {in[0].element, in[3].shape});
  const int64_t count = in[2].shape[0].value(), weightCount = in[3].shape[0].value();
  const int64_t width = kForestThreshold + elementBytes(in[0].element) / int64_t(sizeof(int32_t));
  in.expectType(2, {ElementType::I32, {count, width}});
  for (const int32_t root : roots)
    expectBelow("root", root, count);
  for (int64_t index = 0; index < count; ++index) {
    const ArrayRef<int32_t> node = words.slice(index * width, width);
    const int64_t next = node[kForestNext];
    expectBelow("feature", node[kForestTest] >> 1, in[0].shape[1].least());
    if (next >= 0)
      expectBelow("child", next + 1, index);
    else
      expectBelow("count of weights", node[kForestThreshold], weightCount + next + 2);
  }
  return {{in[0].element, {in[0].shape[0], targets}}};
}

Types CouplingOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectFloat(0);
  in.expectRank(0, 2);
  if (classes < 2)
    refuse("it needs at least 2 classes, not ", classes);
  in.expectType(0, {in[0].element, {in[0].shape[0], floorDiv(Dim(classes) * (classes - 1), 2)}});
  return {{in[0].element, {in[0].shape[0], classes}}};
}

} // namespace dlac
