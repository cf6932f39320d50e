// Operators that choose elements by their values.
#include "ir/ops/Selection.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"

#include <cmath>

namespace dlac::importer {
namespace {

using enum ElementType;

Results topK(NodeImport &n) {
  n.ignoreAttrs({"sorted"});
  TopKOp op{.axis = n.axisAttr(n.input()->rank(), -1), .largest = n.flag("largest", true)};
  op.k = !n.has(1)      ? n.intAttr("k")
         : n.isKnown(1) ? n.sizeInput(1)
                        : readSize(n, entryOf(n, n.scalarInput(1), 0), n.input()->dim(op.axis));
  const Node &node = n.addNode(op, {n.input()});
  return {node.output(0), node.output(1)};
}

/// The row-major positions of the elements that are not zero. Their count is fixed if x is.
Value *nonZeroPositions(NodeImport &n, Value *x) {
  Value *mask = n.flatten(n.cast(x, Bool));
  const Tensor fixed = n.scope().resolver().constant(mask);
  if (!fixed)
    return n.add(NonZeroOp{n.newSymbol("non_zero", mask->dim(0))}, {mask});
  Shape positions;
  for (int64_t i = 0; i < fixed.elementCount(); ++i)
    if (fixed.bytes()[i])
      positions.push_back(i);
  return n.sizeVector(positions);
}

Results nonZero(NodeImport &n) {
  Value *x = n.raiseRank(n.input(), 1);
  Value *positions = nonZeroPositions(n, x);
  SmallVector<Value *> coordinates(x->rank());
  for (int64_t axis = x->rank() - 1; axis > 0; --axis) {
    coordinates[axis] = n.apply(BinaryFn::Mod, positions, x->dim(axis));
    positions = n.over(positions, x->dim(axis));
  }
  coordinates[0] = positions;
  return n.stack(coordinates, 0);
}

/// Without the attribute "axis" these operators work on the flattened input.
std::pair<Value *, int64_t> inputAndAxis(NodeImport &n) {
  if (n.hasAttr("axis"))
    return {n.input(), n.axisAttr(n.input()->rank())};
  return {n.flatten(n.input()), 0};
}

Results compress(NodeImport &n) {
  const auto [x, axis] = inputAndAxis(n);
  return n.gather(x, nonZeroPositions(n, n.input(1)), axis);
}

Results unique(NodeImport &n) {
  const auto [x, axis] = inputAndAxis(n);
  Value *rows = n.mergeAxes(n.moveAxis(x, axis, 0), 1, x->rank());
  const Node &node =
      n.addNode(UniqueOp{n.newSymbol("unique", rows->dim(0)), n.flag("sorted", true)}, {rows});
  return {n.gather(x, node.output(0), axis), node.output(0), node.output(1), node.output(2)};
}

Results nonMaxSuppression(NodeImport &n) {
  Value *boxes = n.input(0), *scores = n.input(1);
  expectRank(boxes, "the boxes", 3);
  expectRank(scores, "the scores", 3);
  boxes = n.assumeSize(n.assumeSize(boxes, 0, scores->dim(0)), 1, scores->dim(2));
  const auto parameter = [&](size_t index, ElementType element, double fallback) {
    return n.has(index) ? n.scalarInput(index) : n.scalar(element, fallback);
  };
  Value *limit = parameter(2, I64, 0);
  int64_t mostPerClass = scores->dim(2).most();
  if (const Tensor fixed = n.scope().resolver().constant(limit))
    mostPerClass = std::clamp<int64_t>(fixed.integerAt(0), 0, mostPerClass);
  const NonMaxSuppressionOp op{n.newSymbol("boxes", scores->dim(0) * scores->dim(1) * mostPerClass),
                               n.flag("center_point_box")};
  return n.add(op, {boxes, scores, limit, parameter(3, F32, 0), parameter(4, F32, -INFINITY)});
}

constexpr Rule kSelectionRules[] = {
    {"Compress", 9, "non_zero gather", compress},
    {"NonMaxSuppression", 10, "non_max_suppression", nonMaxSuppression},
    {"NonZero", 9, "non_zero binary concat", nonZero},
    {"TopK", 1, "top_k", topK},
    {"Unique", 11, "unique gather transpose", unique},
};

} // namespace

ArrayRef<Rule> selectionRules() {
  return kSelectionRules;
}

} // namespace dlac::importer
