// Slice and Pad where the run computes the places. The graph clamps them as ONNX does, so the sizes
// that are read always lie within the tensor.
#include "frontend/onnx/rules/tensor/Slices.h"
#include "frontend/onnx/sizes/Choices.h"
#include "frontend/onnx/sizes/DataSizes.h"

namespace dlac::importer {
namespace {

/// Finds each axis's entry in lists that follow the node's input 3, its list of axes.
class AxisEntries {
public:
  AxisEntries(NodeImport &n, int64_t count) : n_(n), count_(count) {
    const int64_t rank = n.input()->rank();
    if (n.has(3))
      expectLength("axes", n.input(3)->type().elementCount().value(), count);
    if (n.isKnown(3))
      axes_ = normalizeAxes(n.has(3) ? toInts(n.sizesInput(3)) : axesBetween(0, count), rank);
    else
      matches_ = matchAxes(n, n.input(3), rank);
  }

  bool mayName(int64_t axis) const { return matches_ || llvm::is_contained(axes_, axis); }

  /// An i64 scalar, from the list that starts at `first`. It is `usual` for an axis not named.
  Value *find(Value *list, int64_t axis, Dim usual, int64_t first = 0) const {
    if (!list)
      return n_.sizeScalar(usual);
    if (!matches_)
      return entryOf(n_, list, first + (llvm::find(axes_, axis) - axes_.begin()));
    Value *isThis = n_.pick(matches_, 0, axis);
    Value *entries = n_.cast(n_.slice(n_.flatten(list), 0, first, count_), ElementType::I64);
    Value *change = n_.choose(isThis, n_.minus(entries, usual), 0);
    return n_.plus(n_.reshape(n_.reduce(ReduceKind::Sum, change, {0}), {}), usual);
  }

private:
  NodeImport &n_;
  int64_t count_;
  Ints axes_;
  Value *matches_ = nullptr;
};

/// One axis of a Slice, as i64 scalars.
struct Span {
  Value *start, *end, *step;
};

/// The first index and the count of elements.
std::pair<Value *, Value *> clampSpan(NodeImport &n, const Span &span, Dim size) {
  const auto within = [&](Value *x, Term least, Term most) {
    return n.minimum(n.maximum(x, least), most);
  };
  Value *step = within(span.step, -kMaxElements, kMaxElements);
  Value *isBackward = n.cast(n.less(step, 0), ElementType::I64), *last = n.minus(size, isBackward);
  const auto place = [&](Value *index, Term least) {
    return within(n.choose(n.less(index, 0), n.plus(index, size), index), least, last);
  };
  Value *start = place(span.start, 0), *end = place(span.end, n.minus(0, isBackward));
  Value *distance = n.times(n.minus(end, start), n.minus(1, n.times(isBackward, 2)));
  Value *stride = n.unary(UnaryFn::Abs, step);
  return {n.maximum(start, 0), n.over(n.plus(n.maximum(distance, 0), n.minus(stride, 1)), stride)};
}

/// The count of elements unless an edge cuts it, if the ends are a known distance apart.
std::optional<Dim> cropSize(Dim start, Dim end, int64_t step) {
  if (Estimator::isExact(start) || Estimator::isExact(end))
    return {};
  const Dim distance = step > 0 ? end - start : start - end;
  if (!Estimator::isExact(distance) || distance.least() < 0)
    return {};
  return ceilDiv(distance, Dim(std::abs(step)));
}

void sliceWithFixedStep(NodeImport &n, SliceOp &op, int64_t axis, const Span &span, int64_t step) {
  const Dim start = estimateOf(n, span.start), end = estimateOf(n, span.end), size = op.sizes[axis];
  if (step == 0 || (Estimator::isExact(start) && Estimator::isExact(end)))
    return sliceAxis(op, axis, start, end, step);
  auto [first, count] = clampSpan(n, span, size);
  const std::optional<Dim> crop = cropSize(start, end, step);
  const bool isInside = step > 0 && start.least() >= 0 && end.most() <= size.least();
  // Exporters take one element as an index does, and squeeze its axis.
  const bool isIndex = crop && crop->most() <= 1;
  const bool staysWhole = n.scope().resolver().dataSizes() != DataSizes::Any || isIndex;
  Session &session = n.scope().session();
  if (crop && (isInside || staysWhole) && ((*crop - 1) * std::abs(step)).least() < size.most()) {
    const bool mayVary = !isIndex && session.options.dataSizes == DataSizes::WholeCrops;
    first = n.checked(first, n.equal(count, *crop),
                      text("the edge of axis ", axis, " cuts its ", *crop, " elements short",
                           mayVary ? "; --max-data-dim lets their count vary" : ""));
    op.sizes[axis] = *crop;
  } else {
    session.hasVaryingCrop |= crop.has_value();
    op.sizes[axis] =
        readSize(n, count, minDim(ceilDiv(size, Dim(std::abs(step))), crop.value_or(size)));
  }
  op.starts[axis] = readSize(n, first, size);
  op.steps[axis] = step;
}

} // namespace

Value *sliceAtComputedPlace(NodeImport &n) {
  Value *x = n.input();
  const int64_t count = n.input(1)->type().elementCount().value();
  expectLength("ends", n.input(2)->type().elementCount().value(), count);
  if (n.has(4))
    expectLength("steps", n.input(4)->type().elementCount().value(), count);
  const AxisEntries entries(n, count);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!entries.mayName(axis))
      continue;
    Span span{entries.find(n.input(1), axis, 0), entries.find(n.input(2), axis, x->dim(axis)),
              entries.find(n.optionalInput(4), axis, 1)};
    if (const Dim step = estimateOf(n, span.step); step.isStatic()) {
      SliceOp op{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
      sliceWithFixedStep(n, op, axis, span, tame(step).value());
      x = n.add(op, {x});
      continue;
    }
    span.step = n.checked(span.step, n.unary(UnaryFn::Not, n.equal(span.step, 0)), "a step is 0");
    const auto [first, size] = clampSpan(n, span, x->dim(axis));
    Value *offsets = n.times(n.iota(readSize(n, size, x->dim(axis))), span.step);
    x = n.gather(x, n.plus(offsets, first), axis);
  }
  return x;
}

Value *padByComputedAmounts(NodeImport &n, PadMode mode, Value *fill) {
  Value *x = n.input();
  const int64_t count = n.has(3) ? n.input(3)->type().elementCount().value() : x->rank();
  expectLength("pads", n.input(1)->type().elementCount().value(), 2 * count);
  const AxisEntries entries(n, count);
  PadOp op{Shape(x->rank(), 0), Shape(x->rank(), 0), mode};
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!entries.mayName(axis))
      continue;
    const Dim given = x->dim(axis);
    Value *begin = entries.find(n.input(1), axis, 0),
          *end = entries.find(n.input(1), axis, 0, count);
    Value *length = n.plus(n.plus(begin, end), given);
    const Dim size = readLength(n, length, {.axis = axis, .allowed = given.most()});
    // A negative pad crops, and may reach into the padding of the other end.
    Value *skipped = n.minus(0, n.minimum(n.maximum(begin, 0 - given), 0));
    Value *rest = n.plus(n.minus(given, skipped), n.minimum(end, 0));
    const Dim kept = readSize(n, n.maximum(rest, 0), given);
    x = n.slice(x, axis, readSize(n, skipped, given), kept);
    op.begin[axis] = readSize(n, n.minimum(n.maximum(begin, 0), size), size);
    op.end[axis] = size - kept - op.begin[axis];
  }
  return n.add(op, {x, fill});
}

} // namespace dlac::importer
