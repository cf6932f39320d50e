#include "frontend/common/operators/Indexing.h"

namespace dlac::importer {
namespace {

/// How many of x's axes each tuple of indices covers, after the batch axes.
int64_t tupleLength(const Value *x, const Value *tuples, int64_t batchAxes) {
  expectRank(tuples, "the indices", batchAxes + 1, kMaxRank);
  const int64_t length = tuples->shape().back().value();
  expectRank(x, "the data", batchAxes + length, kMaxRank);
  return length;
}

/// The rows of x that GatherND and ScatterND mean.
Value *tupleRows(Emitter &e, const Value *x, Value *tuples, int64_t batchAxes) {
  const int64_t last = tuples->rank() - 1;
  const ArrayRef<Dim> batch = ArrayRef<Dim>(x->shape()).take_front(batchAxes);
  Value *rows =
      e.placeAt(e.reshape(e.iota(product(batch)), Shape(batch.begin(), batch.end())), 0, last);
  for (int64_t i = 0; i < tuples->size(last); ++i) {
    const Dim size = x->dim(batchAxes + i);
    rows = e.plus(e.times(rows, size), checkedIndices(e, e.pick(tuples, last, i), size));
  }
  return e.expand(rows, Shape(tuples->shape().begin(), tuples->shape().end() - 1));
}

} // namespace

Value *checkedIndices(Emitter &e, Value *indices, Dim size) {
  return e.gather(e.iota(size), indices);
}

Value *elementPositions(Emitter &e, const Value *x, Value *indices, int64_t axis) {
  expectRank(indices, "the indices", x->rank());
  Value *positions = checkedIndices(e, indices, x->dim(axis));
  const auto stride = [&](int64_t a) {
    return product(ArrayRef<Dim>(x->shape()).drop_front(a + 1));
  };
  if (stride(axis) != 1)
    positions = e.times(positions, stride(axis));
  for (int64_t other = 0; other < x->rank(); ++other) {
    if (other == axis)
      continue;
    if ((indices->dim(other) - x->dim(other)).least() > 0)
      refuse("the indices ", indices->type(), " reach past the shape ", x->type());
    if (indices->dim(other) != 1)
      positions =
          e.plus(positions, e.times(e.iota(indices->dim(other), other, x->rank()), stride(other)));
  }
  return positions;
}

Value *gatherElements(Emitter &e, Value *x, Value *indices, int64_t axis) {
  return e.gather(e.flatten(x), elementPositions(e, x, indices, axis));
}

Value *scatterRows(Emitter &e, Value *x, int64_t rowAxes, Value *rows, Value *updates,
                   ScatterReduction reduction) {
  Value *table = e.mergeAxes(e.mergeAxes(x, rowAxes, x->rank()), 0, rowAxes);
  rows = e.flatten(rows);
  updates = e.reshape(updates, {rows->dim(0), table->dim(1)});
  return e.reshape(e.add(ScatterOp{reduction}, {table, rows, updates}), x->shape());
}

Value *gatherTuples(Emitter &e, Value *x, Value *tuples, int64_t batchAxes) {
  const int64_t rowAxes = batchAxes + tupleLength(x, tuples, batchAxes);
  return e.gather(e.mergeAxes(x, 0, rowAxes), tupleRows(e, x, tuples, batchAxes));
}

Value *scatterTuples(Emitter &e, Value *x, Value *tuples, Value *updates,
                     ScatterReduction reduction) {
  const int64_t rowAxes = tupleLength(x, tuples, 0);
  return scatterRows(e, x, rowAxes, tupleRows(e, x, tuples, 0), updates, reduction);
}

} // namespace dlac::importer
