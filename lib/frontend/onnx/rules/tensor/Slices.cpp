// Operators that cut a block out of a tensor, or put a border around one.
#include "frontend/onnx/rules/tensor/Slices.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/Movement.h"

namespace dlac::importer {
namespace {

/// An index that counts from the end if it is negative.
Dim fromStart(Dim index, Dim size) {
  index = tame(index);
  if (index.least() >= 0 || index.most() < 0)
    return index.least() >= 0 ? index : index + size;
  const Dim isNegative = minDim(maxDim(0 - index, 0), 1);
  return index + isNegative * size;
}

Ints axesOperand(NodeImport &n, size_t inputIndex, int64_t defaultCount) {
  const std::optional<Shape> axes = n.listOperand("axes", inputIndex);
  return normalizeAxes(axes ? toInts(*axes) : axesBetween(0, defaultCount), n.input()->rank());
}

Results slice(NodeImport &n) {
  Value *x = n.input();
  if (!n.isKnown(1) || !n.isKnown(2) || !n.isKnown(3) || !n.isKnown(4))
    return sliceAtComputedPlace(n);
  const std::optional<Shape> starts = n.listOperand("starts", 1), ends = n.listOperand("ends", 2);
  if (!starts || !ends)
    refuse("it needs starts and ends");
  const auto count = int64_t(starts->size());
  const Ints axes = axesOperand(n, 3, count);
  const Shape steps = n.has(4) ? n.sizesInput(4) : Shape(count, 1);
  expectLength("ends", ends->size(), count);
  expectLength("axes", axes.size(), count);
  expectLength("steps", steps.size(), count);

  SliceOp op{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  for (int64_t i = 0; i < count; ++i)
    sliceAxis(op, axes[i], (*starts)[i], (*ends)[i], tame(steps[i]).value());
  const bool keepsAll = op.sizes == x->shape() && op.steps == Ints(x->rank(), 1);
  return keepsAll ? x : n.add(op, {x});
}

Results split(NodeImport &n) {
  Value *x = n.input();
  const int64_t axis = n.axisAttr(x->rank(), 0);
  const int64_t count = n.intAttr("num_outputs", n.outputCount());
  expectLength("its list of outputs", n.outputCount(), count);
  Shape sizes =
      n.isKnown(1) ? n.listOperand("split", 1).value_or(Shape()) : partSizes(n, x->dim(axis));
  if (sizes.empty() && count > 0) {
    sizes.assign(count, ceilDiv(x->dim(axis), Dim(count)));
    sizes.back() = x->dim(axis) - sizes[0] * (count - 1);
  }
  expectLength("split", sizes.size(), count);
  const SmallVector<Value *> parts = n.split(x, axis, sizes);
  return Items(parts.begin(), parts.end());
}

/// A negative pad crops.
Value *padOrCrop(Emitter &e, Value *x, PadOp op, Value *fill) {
  const Shape none(x->rank(), 0);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim begin = op.begin[axis], end = op.end[axis];
    op.begin[axis] = maxDim(begin, 0);
    op.end[axis] = maxDim(end, 0);
    const Dim skipped = op.begin[axis] - begin;
    const Dim kept = x->dim(axis) - skipped - (op.end[axis] - end);
    if (kept.most() < 0) {
      // The crop at one end reaches into the padding of the other.
      op.begin[axis] = 0;
      op.end[axis] = x->dim(axis) + begin + end;
      x = e.slice(x, axis, 0, 0);
    } else {
      x = e.slice(x, axis, skipped, kept);
    }
  }
  return op.begin == none && op.end == none ? x : e.add(op, {x, fill});
}

/// Null for zero, which targets can often pad with at no cost.
Value *fillValue(NodeImport &n) {
  if (!n.has(2)) {
    const double fill = n.floatAttr("value", 0);
    return fill == 0 ? nullptr : n.scalar(n.input()->element(), fill);
  }
  const Tensor fixed = n.fixedInput(2);
  return fixed && llvm::all_of(fixed.unpacked().bytes(), std::logical_not()) ? nullptr
                                                                             : n.scalarInput(2);
}

Results pad(NodeImport &n) {
  n.ignoreAttrs({"value"});
  Value *x = n.input();
  const auto mode = n.enumAttr<PadMode>("mode");
  Value *fill = mode == PadMode::Constant ? fillValue(n) : nullptr;
  if (!n.isKnown(1) || !n.isKnown(3))
    return padByComputedAmounts(n, mode, fill);
  const Shape pads = n.listOperand(n.opset() < 2 ? "paddings" : "pads", 1).value_or(Shape());
  const Ints axes = axesOperand(n, 3, x->rank());
  expectLength("pads", pads.size(), int64_t(2 * axes.size()));
  PadOp op{Shape(x->rank(), 0), Shape(x->rank(), 0), mode};
  for (size_t i = 0; i < axes.size(); ++i) {
    op.begin[axes[i]] = pads[i];
    op.end[axes[i]] = pads[i + axes.size()];
  }
  return padOrCrop(n, x, op, fill);
}

Results centerCropPad(NodeImport &n) {
  Value *x = n.input();
  const Ints axes = normalizeAxes(n.intsAttr("axes", axesBetween(0, x->rank())), x->rank());
  Shape sizes = listInput(n, 1);
  expectLength("the shape", sizes.size(), int64_t(axes.size()));
  for (size_t i = 0; i < axes.size() && !n.isKnown(1); ++i)
    sizes[i] = readLength(n, entryOf(n, n.input(1), int64_t(i)),
                          {.axis = axes[i], .allowed = x->dim(axes[i]).most()});
  PadOp op{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  for (const auto &[axis, size] : llvm::zip(axes, sizes)) {
    const Dim growth = size - x->dim(axis);
    op.begin[axis] = floorDiv(maxDim(growth, 0), 2) - floorDiv(maxDim(0 - growth, 0), 2);
    op.end[axis] = growth - op.begin[axis];
  }
  x = padOrCrop(n, x, op, nullptr);
  for (const auto &[axis, size] : llvm::zip(axes, sizes))
    x = n.assumeSize(x, axis, size);
  return x;
}

Results gather(NodeImport &n) {
  Value *x = n.input();
  const int64_t axis = n.axisAttr(x->rank(), 0);
  const Tensor index = n.input(1)->rank() == 0 ? n.fixedInput(1) : Tensor();
  if (index && isInteger(index.element()) &&
      x->dim(axis).least() > std::max(index.integerAt(0), ~index.integerAt(0)))
    return n.pick(x, axis, fromStart(index.integerAt(0), x->dim(axis)));
  return n.gather(x, n.input(1), axis);
}

constexpr Rule kSlicesRules[] = {
    {"CenterCropPad", 18, "slice pad", centerCropPad},
    {"DynamicSlice", 1, "slice", slice, 9},
    {"Gather", 1, "gather slice", gather},
    {"Pad", 1, "pad slice", pad},
    {"Slice", 1, "slice", slice},
    {"Split", 1, "slice", split},
};

} // namespace

/// Exporters write "to the end" as the largest integer, on which sums would overflow.
Dim tame(Dim index) {
  return minDim(maxDim(index, -2 * kMaxElements), 2 * kMaxElements);
}

void sliceAxis(SliceOp &op, int64_t axis, Dim start, Dim end, int64_t step) {
  if (step == 0)
    refuse("a step is 0");
  const Dim size = op.sizes[axis], last = step > 0 ? size : size - 1;
  start = minDim(maxDim(fromStart(start, size), 0), last);
  end = minDim(maxDim(fromStart(end, size), step > 0 ? 0 : -1), last);
  op.sizes[axis] = maxDim(ceilDiv(step > 0 ? end - start : start - end, Dim(std::abs(step))), 0);
  op.starts[axis] = op.sizes[axis] == 0 ? 0 : start;
  op.steps[axis] = op.sizes[axis].most() > 1 ? step : 1;
}

Shape partSizes(NodeImport &n, Dim total) {
  Shape sizes = n.estimator().estimate(n.input(1));
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = readSize(n, entryOf(n, n.input(1), int64_t(i)), total);
  return sizes;
}

ArrayRef<Rule> sliceRules() {
  return kSlicesRules;
}

} // namespace dlac::importer
