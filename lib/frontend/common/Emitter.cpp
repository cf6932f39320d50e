#include "frontend/common/Emitter.h"

#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/sizes/Checks.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::importer {
namespace {

/// A table of indices is a constant, of 1 GiB at this length.
constexpr int64_t kMaxIotaLength = 1 << 27;

/// Of two sizes that must be equal, the one to go on with.
Dim simpler(Dim a, Dim b) {
  if (a == b || a.isStatic() || b.isStatic())
    return b.isStatic() && !a.isStatic() ? b : a;
  return text(b).size() < text(a).size() ? b : a;
}

/// Whether a node of the graph finds the size, and may find it to be 1.
bool mayBeFoundUnit(const Graph &graph, Dim size) {
  const auto isGiven = [&](Dim symbol) {
    return llvm::any_of(graph.inputs(), [&](const Value *input) {
      return llvm::any_of(input->shape(),
                          [&](Dim dim) { return llvm::is_contained(dim.symbols(), symbol); });
    });
  };
  return size.least() <= 1 && size.most() >= 1 && !llvm::all_of(size.symbols(), isGiven);
}

/// Repeats an axis if the run finds it to have one element.
Value *repeatIfUnit(Emitter &e, Value *x, int64_t axis, Dim size) {
  Value *found = e.sizeScalar(x->dim(axis)), *isUnit = e.equal(found, 1);
  Value *indices = e.add(
      CheckOp{text("axis ", axis, " of ", x->type(), " cannot be broadcast to ", size)},
      {e.choose(isUnit, 0, e.iota(size)), e.apply(BinaryFn::Or, isUnit, e.equal(found, size))});
  return e.gather(x, indices, axis);
}

/// In a broadcast, a size gives way to one that is less likely to be 1.
enum class Firmness { One, AtMostOne, MayBeOne, Sure };

Firmness firmnessOf(const Graph &graph, Dim size) {
  if (!mayBeFoundUnit(graph, size))
    return size == 1 ? Firmness::One : Firmness::Sure;
  return size.most() == 1 ? Firmness::AtMostOne : Firmness::MayBeOne;
}

/// For two sizes that the data decides. The check stays even if only the result's shape is used.
Value *checkSize(Emitter &e, Value *x, int64_t axis, Dim size) {
  if (x->dim(axis) == size)
    return x;
  Value *isSame = e.equal(e.sizeScalar(x->dim(axis)), size);
  e.add(CheckOp{text("the data gives its operands different sizes in axis ", axis)},
        {isSame, isSame});
  return e.assumeSize(x, axis, size);
}

} // namespace

Value *Emitter::materialize(Term term, Term partner) {
  if (Value *const *value = std::get_if<Value *>(&term.form))
    return *value;
  const ElementType element = std::get<Value *>(partner.form)->element();
  const Dim *size = std::get_if<Dim>(&term.form);
  if (size && !size->isStatic())
    return cast(sizeScalar(*size), element);
  return scalar(element, size ? double(size->value()) : std::get<double>(term.form));
}

Value *Emitter::assumeSize(Value *x, int64_t axis, Dim size) {
  const Dim gap = x->dim(axis) - size;
  if (gap.isStatic() || gap.least() > 0 || gap.most() < 0)
    return x;
  return splitAxis(x, axis, size);
}

void Emitter::alignSizes(MutableArrayRef<Value *> operands, int64_t lastAxesLeft) {
  int64_t rank = 0;
  for (const Value *operand : operands)
    rank = std::max(rank, operand->rank());
  for (Value *&operand : operands)
    operand = raiseRank(operand, rank);
  for (int64_t axis = 0; axis < rank - lastAxesLeft; ++axis) {
    Dim size = 1;
    Firmness firmest = Firmness::One;
    for (const Value *operand : operands) {
      const Dim own = operand->dim(axis);
      const Firmness firmness = firmnessOf(graph(), own);
      if (firmness >= firmest)
        size = firmness > firmest ? own : simpler(size, own);
      firmest = std::max(firmest, firmness);
    }
    for (Value *&operand : operands) {
      const Firmness firmness = firmnessOf(graph(), operand->dim(axis));
      if (firmness == Firmness::Sure)
        operand = assumeSize(operand, axis, size);
      else if (firmness != Firmness::One)
        operand = firmness < firmest ? repeatIfUnit(*this, operand, axis, size)
                                     : checkSize(*this, operand, axis, size);
    }
  }
}

Value *Emitter::apply(BinaryFn fn, Term a, Term b) {
  Value *operands[] = {materialize(a, b), materialize(b, a)};
  alignSizes(operands);
  return add(BinaryOp{fn}, operands);
}

Value *Emitter::choose(Value *condition, Term ifTrue, Term ifFalse) {
  Value *operands[] = {condition, materialize(ifTrue, ifFalse), materialize(ifFalse, ifTrue)};
  alignSizes(operands);
  return add(SelectOp{}, operands);
}

Value *Emitter::sizeVector(ArrayRef<Dim> sizes) {
  if (isStatic(sizes))
    return constant(Tensor::ofInts(int64_t(sizes.size()), toInts(sizes)));
  return add(DimValuesOp{Shape(sizes.begin(), sizes.end())}, {});
}

Value *Emitter::floatVector(ArrayRef<double> numbers) {
  const std::vector<float> floats(numbers.begin(), numbers.end());
  return constant(Tensor::ofFloats(int64_t(floats.size()), floats));
}

Value *Emitter::filled(const TensorType &type, double number) {
  return expand(scalar(type.element, number), type.shape);
}

Value *Emitter::iota(Dim count, int64_t axis, int64_t rank) {
  if (count.most() > kMaxIotaLength)
    refuse("it needs a table of ", count.most(), " indices, which exceeds the limit of ",
           kMaxIotaLength);
  Tensor table(ElementType::I64, count.most());
  const MutableArrayRef<int64_t> indices = table.mutableData<int64_t>();
  std::iota(indices.begin(), indices.end(), 0);
  return placeAt(slice(constant(std::move(table)), 0, 0, count), axis, rank);
}

Value *Emitter::mergeAxes(Value *x, int64_t first, int64_t end) {
  expectRank(x, "an operand", end, kMaxRank);
  Shape shape = x->shape();
  const Dim merged = product(ArrayRef<Dim>(shape).slice(first, end - first));
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end), merged);
  return reshape(x, std::move(shape));
}

Value *Emitter::splitAxis(Value *x, int64_t axis, ArrayRef<Dim> sizes) {
  expectRank(x, "an operand", axis + 1, kMaxRank);
  Shape shape = x->shape();
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return reshape(x, std::move(shape));
}

Value *Emitter::unsqueeze(Value *x, int64_t axis) {
  return mergeAxes(x, axis, axis);
}

Value *Emitter::placeAt(Value *x, int64_t axis, int64_t rank) {
  expectRank(x, "an operand", 0, rank - axis);
  Shape shape(rank, 1);
  llvm::copy(x->shape(), shape.begin() + axis);
  return reshape(x, std::move(shape));
}

Value *Emitter::moveAxis(Value *x, int64_t from, int64_t to) {
  expectRank(x, "an operand", std::max(from, to) + 1, kMaxRank);
  Ints permutation = axesBetween(0, x->rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, std::move(permutation));
}

Value *Emitter::reverse(Value *x, int64_t axis) {
  SliceOp op{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  op.starts[axis] = x->dim(axis) - 1;
  op.steps[axis] = -1;
  return add(std::move(op), {x});
}

SmallVector<Value *> Emitter::split(Value *x, int64_t axis, ArrayRef<Dim> sizes) {
  const Dim total = std::accumulate(sizes.begin(), sizes.end(), Dim(0));
  x = assumeSize(x, axis, total);
  if (x->dim(axis) != total)
    refuse("the sizes ", joined(sizes), " do not add up to axis ", axis, " of the shape ",
           x->type());
  SmallVector<Value *> parts;
  Dim start = 0;
  for (const Dim size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  return parts;
}

Value *Emitter::join(ArrayRef<Value *> parts, int64_t axis) {
  Shape shape = parts[0]->shape();
  for (const Value *part : parts) {
    expectRank(part, "a part", int64_t(shape.size()));
    for (size_t i = 0; i < shape.size(); ++i)
      shape[i] = simpler(shape[i], part->dim(int64_t(i)));
  }
  SmallVector<Value *> aligned(parts.begin(), parts.end());
  for (Value *&part : aligned)
    for (int64_t other = 0; other < part->rank(); ++other)
      if (other != axis)
        part = assumeSize(part, other, shape[other]);
  return concat(aligned, axis);
}

Value *Emitter::stack(ArrayRef<Value *> parts, int64_t axis) {
  SmallVector<Value *> rows;
  for (Value *part : parts)
    rows.push_back(unsqueeze(part, axis));
  return join(rows, axis);
}

Value *Emitter::gather(Value *x, Value *indices, int64_t axis) {
  return add(GatherOp{axis}, {x, indices});
}

Value *Emitter::reduce(ReduceKind kind, Value *x, Ints axes) {
  llvm::sort(axes);
  return axes.empty() ? x : add(ReduceOp{kind, std::move(axes)}, {x});
}

Value *Emitter::matmul(Value *a, Value *b) {
  expectRank(a, "the first factor", 1, kMaxRank);
  expectRank(b, "the second factor", 1, kMaxRank);
  if (b->rank() == 1) {
    Value *column = matmul(a, unsqueeze(b, 1));
    return squeeze(column, column->rank() - 1);
  }
  if (a->rank() == 1) {
    Value *row = matmul(unsqueeze(a, 0), b);
    return squeeze(row, row->rank() - 2);
  }
  const Dim inner = simpler(a->shape().back(), b->dim(b->rank() - 2));
  Value *operands[] = {assumeSize(a, a->rank() - 1, inner), assumeSize(b, b->rank() - 2, inner)};
  if (b->rank() > 2)
    alignSizes(operands, 2);
  return add(MatMulOp{}, operands);
}

Ints axesBetween(int64_t first, int64_t end) {
  Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    refuse("axis ", axis, " is out of range for a tensor of rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  if (rank > kMaxRank)
    refuse("a tensor of rank ", rank, " is past the limit of ", kMaxRank, " axes");
  Ints normalized;
  for (const int64_t axis : axes) {
    if (llvm::is_contained(normalized, normalizeAxis(axis, rank)))
      refuse("axis ", axis, " is given twice");
    normalized.push_back(normalizeAxis(axis, rank));
  }
  return normalized;
}

void expectRank(const Value *x, StringRef role, int64_t least, int64_t most) {
  if (x->rank() < least)
    refuse(role, " has the shape ", x->type(), ", but needs at least ", least, " axes");
  if (x->rank() > most)
    refuse(role, " has the shape ", x->type(), ", but may have at most ", most, " axes");
}

void expectLength(StringRef role, size_t length, int64_t wanted) {
  if (int64_t(length) != wanted)
    refuse(role, " has ", length, " entries, but needs ", wanted);
}

} // namespace dlac::importer
