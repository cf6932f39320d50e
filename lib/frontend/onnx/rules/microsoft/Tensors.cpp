// What exporters needed before ONNX had it, or still need.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/Selection.h"

namespace dlac::importer::microsoft {
namespace {

using enum ElementType;

/// ONNX took it over under the same name.
Results adopted(NodeImport &n) {
  return importAs(n, n.node().opType, {n.input(), n.optionalInput(1)});
}

Results range(NodeImport &n) {
  Value *delta = n.has(2) ? n.scalarInput(2) : n.scalar(n.input()->element(), 1);
  return importAs(n, "Range", {n.scalarInput(0), n.scalarInput(1), delta});
}

Results expandDims(NodeImport &n) {
  return importAs(n, "Unsqueeze", {n.input(), n.flatten(n.cast(n.input(1), I64))});
}

Results pad(NodeImport &n) {
  return importAs(n, "Pad", {n.input(), n.flatten(n.input(1)), n.optionalInput(2)});
}

Results convTransposeWithDynamicPads(NodeImport &n) {
  Value *result = importAs(n, "ConvTranspose", {n.input(), n.input(1), n.optionalInput(3)});
  if (!n.has(2) || n.stringAttr("auto_pad", "NOTSET") != "NOTSET")
    return result;
  const int64_t rank = result->rank() - 2;
  expectShape(n, 2, "Pads", {2 * rank});
  Value *crops = n.unary(UnaryFn::Neg, n.input(2));
  return importAs(n, "Pad",
                  {result, crops, nullptr, n.sizeVector(toShape(axesBetween(2, rank + 2)))});
}

/// In the order of appearance.
Results unique(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 1);
  const Node &node =
      n.addNode(UniqueOp{n.newSymbol("unique", x->dim(0)), false}, {n.unsqueeze(x, 1)});
  return {n.gather(x, node.output(0)), node.output(1), node.output(2)};
}

Results unfoldTensor(NodeImport &n) {
  Value *x = n.input();
  const int64_t axis = normalizeAxis(n.intAttr("dim", -1), x->rank());
  const Dim size = n.countAttr("size"), step = n.countAttr("step", 1);
  if (size.value() > x->dim(axis).most())
    refuse("size is ", size, ", which exceeds axis ", axis, " of ", x->type());
  Value *starts = n.times(n.iota(floorDiv(x->dim(axis) - size, step) + 1, 0, 2), step);
  return n.moveAxis(n.gather(x, n.plus(starts, n.iota(size)), axis), axis + 1, x->rank());
}

/// |a - b|^2 = |a|^2 + |b|^2 - 2 a.b, which rounding may take below 0.
Results cDist(NodeImport &n) {
  Value *a = n.input(0), *b = n.input(1);
  expectRank(a, "A", 2);
  expectRank(b, "B", 2);
  const auto squares = [&](Value *x) { return n.reduce(ReduceKind::Sum, n.times(x, x), {1}); };
  Value *sums = n.plus(n.times(n.matmul(a, n.moveAxis(b, 0, 1)), -2), squares(a));
  sums = n.maximum(n.plus(sums, n.flatten(squares(b))), 0);
  return n.choiceAttr("metric", {"sqeuclidean", "euclidean"}) ? n.unary(UnaryFn::Sqrt, sums) : sums;
}

/// Gauss-Jordan elimination with partial pivoting, of each matrix beside the identity.
Results inverse(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 2, kMaxRank);
  const Dim size = x->shape().back();
  if (x->dim(x->rank() - 2) != size)
    refuse("its input is ", x->type(), ", but must hold square matrices");
  Value *matrices = n.mergeAxes(x, 0, x->rank() - 2);
  Value *identity = n.cast(n.equal(n.iota(size, 0, 2), n.iota(size)), x->element());
  CountedLoop loop(n, size, {n.join({matrices, n.expand(identity, matrices->shape())}, 2)});
  Emitter &e = loop.emitter();
  Value *rows = loop.states()[0], *row = loop.capture(n.iota(size, 1, 3));
  Value *step = loop.step(n.iota(size, 0, 2));
  Value *candidates =
      e.choose(e.less(row, step), -1, e.unary(UnaryFn::Abs, e.gather(rows, step, 2)));
  Value *isPivot = e.equal(row, e.add(ArgReduceOp{1}, {candidates}));
  Value *pivot = e.reduce(ReduceKind::Sum, e.choose(isPivot, rows, 0), {1});
  pivot = e.over(pivot, e.gather(pivot, step, 2));
  rows = e.choose(isPivot, e.gather(rows, step, 1), rows);
  rows =
      e.choose(e.equal(row, step), pivot, e.minus(rows, e.times(e.gather(rows, step, 2), pivot)));
  return n.reshape(n.slice(loop.close({rows}, {})[0], 2, size, size), x->shape());
}

/// Where the samples of each box lie along axis 0 or 1 of the image, in pixels: [boxes, count].
Value *cropCoordinates(NodeImport &n, int64_t axis, Dim count) {
  Value *first = n.slice(n.input(1), 1, axis, 1), *last = n.slice(n.input(1), 1, axis + 2, 1);
  const Dim span = n.input()->dim(axis + 2) - 1;
  if (count.value() == 1)
    return n.times(n.times(n.plus(first, last), 0.5), span);
  Value *index = n.cast(n.iota(count), first->element());
  Value *step = n.over(n.times(n.minus(last, first), span), count - 1);
  // The last is exact, so that rounding cannot take it out of the image.
  return n.choose(n.less(index, count - 1), n.plus(n.times(first, span), n.times(index, step)),
                  n.times(last, span));
}

/// TensorFlow's. A box is (y1, x1, y2, x2), where the outermost pixels are at 0 and 1.
Results cropAndResize(NodeImport &n) {
  Value *image = n.input();
  expectRank(image, "its input", 4);
  const Shape size = lengthsInput(n, 3, 2);
  expectLength("crop_size", size.size(), 2);
  Value *y = n.unsqueeze(cropCoordinates(n, 0, size[0]), 2),
        *x = n.unsqueeze(cropCoordinates(n, 1, size[1]), 1);
  const auto isWithin = [&](Value *place, int64_t axis) {
    return n.apply(BinaryFn::And, n.atMost(0, place), n.atMost(place, image->dim(axis) - 1));
  };
  Value *isInside = n.apply(BinaryFn::And, isWithin(y, 2), isWithin(x, 3));
  y = n.choose(isInside, y, 0);
  x = n.choose(isInside, x, 0);

  Value *pixels = n.mergeAxes(n.moveAxis(image, 1, 3), 0, 3);
  Value *firstRows =
      n.times(n.placeAt(n.gather(n.iota(image->dim(0)), n.input(2)), 0, 3), image->dim(2));
  const auto at = [&](Value *row, Value *column) {
    return n.gather(pixels, n.plus(n.times(n.plus(firstRows, n.cast(row, I64)), image->dim(3)),
                                   n.cast(column, I64)));
  };
  const auto between = [&](Value *place, llvm::function_ref<Value *(Value *)> sample) {
    Value *before = n.unary(UnaryFn::Floor, place), *low = sample(before);
    Value *rise = n.minus(sample(n.unary(UnaryFn::Ceil, place)), low);
    return n.plus(low, n.times(rise, n.unsqueeze(n.minus(place, before), 3)));
  };
  Value *samples = n.choiceAttr("mode", {"bilinear", "nearest"})
                       ? at(n.plus(y, 0.5), n.plus(x, 0.5))
                       : between(y, [&](Value *row) {
                           return between(x, [&](Value *column) { return at(row, column); });
                         });
  return n.moveAxis(
      n.choose(n.unsqueeze(isInside, 3), samples, n.floatAttr("extrapolation_value", 0)), 3, 1);
}

/// A copy between devices, in a model that a session on a GPU saved.
Results deviceCopy(NodeImport &n) {
  return Items{n.item(0)};
}

constexpr Rule kTensorRules[] = {
    {"MemcpyFromHost", 1, "", deviceCopy},
    {"MemcpyToHost", 1, "", deviceCopy},
    {"com.microsoft.CDist", 1, "matmul reduce unary binary", cDist, 1},
    {"com.microsoft.ConvTransposeWithDynamicPads", 1, "conv_transpose slice",
     convTransposeWithDynamicPads, 1},
    {"com.microsoft.CropAndResize", 1, "gather transpose slice unary binary select", cropAndResize,
     1},
    {"com.microsoft.ExpandDims", 1, "", expandDims, 1},
    {"com.microsoft.GatherND", 1, "gather binary slice", adopted, 1},
    {"com.microsoft.GridSample", 1, "sample binary slice", adopted, 1},
    {"com.microsoft.Inverse", 1, "loop arg_reduce reduce gather unary binary select", inverse, 1},
    {"com.microsoft.Pad", 1, "pad slice", pad, 1},
    {"com.microsoft.Range", 1, "", range, 1},
    {"com.microsoft.Trilu", 1, "binary select", adopted, 1},
    {"com.microsoft.UnfoldTensor", 1, "gather transpose", unfoldTensor, 1},
    {"com.microsoft.Unique", 1, "unique gather", unique, 1},
};

} // namespace

ArrayRef<Rule> tensorRules() {
  return kTensorRules;
}

} // namespace dlac::importer::microsoft
