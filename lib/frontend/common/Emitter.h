// The vocabulary in which rules decompose ONNX operators into core ones.
#pragma once

#include "ir/Builder.h"
#include "ir/ops/Reduction.h"

#include <variant>

namespace dlac::importer {

/// An operand of arithmetic. A number or a size takes the element type of the other operand.
struct Term {
  Term(Value *value) : form(value) {}
  Term(Dim size) : form(size) {}
  Term(double number) : form(number) {}
  template <class T>
  requires std::is_integral_v<T> Term(T number) : form(Dim(int64_t(number))) {}

  std::variant<Value *, Dim, double> form;
};

/// Axes are never negative here.
class Emitter : public Builder {
public:
  using Builder::Builder;

  /// Broadcasts as ONNX does. Symbolic sizes that must agree are checked at run time.
  Value *apply(BinaryFn fn, Term a, Term b);
  Value *plus(Term a, Term b) { return apply(BinaryFn::Add, a, b); }
  Value *minus(Term a, Term b) { return apply(BinaryFn::Sub, a, b); }
  Value *times(Term a, Term b) { return apply(BinaryFn::Mul, a, b); }
  Value *over(Term a, Term b) { return apply(BinaryFn::Div, a, b); }
  Value *maximum(Term a, Term b) { return apply(BinaryFn::Max, a, b); }
  Value *minimum(Term a, Term b) { return apply(BinaryFn::Min, a, b); }
  Value *less(Term a, Term b) { return apply(BinaryFn::Less, a, b); }
  Value *atMost(Term a, Term b) { return apply(BinaryFn::LessOrEqual, a, b); }
  Value *equal(Term a, Term b) { return apply(BinaryFn::Equal, a, b); }
  Value *choose(Value *condition, Term ifTrue, Term ifFalse);
  /// No node if the factor is 1.
  Value *scaled(Value *x, double factor) { return factor == 1 ? x : times(x, factor); }

  /// An i64 vector, and an i64 scalar.
  Value *sizeVector(ArrayRef<Dim> sizes);
  Value *sizeScalar(Dim size) { return reshape(sizeVector(size), {}); }
  Value *floatVector(ArrayRef<double> numbers);
  Value *filled(const TensorType &type, double number);
  /// 0, 1, ..., count - 1 as i64, along one axis of a tensor whose other sizes are 1.
  Value *iota(Dim count, int64_t axis = 0, int64_t rank = 1);

  /// Merges the axes from `first` up to `end` into one.
  Value *mergeAxes(Value *x, int64_t first, int64_t end);
  Value *flatten(Value *x) { return mergeAxes(x, 0, x->rank()); }
  /// Replaces one axis by several.
  Value *splitAxis(Value *x, int64_t axis, ArrayRef<Dim> sizes);
  Value *squeeze(Value *x, int64_t axis) { return splitAxis(x, axis, {}); }
  Value *unsqueeze(Value *x, int64_t axis);
  /// Gives x's axes the places from `axis` on, among `rank` axes of which the others have size 1.
  Value *placeAt(Value *x, int64_t axis, int64_t rank);
  Value *moveAxis(Value *x, int64_t from, int64_t to);
  Value *reverse(Value *x, int64_t axis);
  /// The slice at one index, without that axis.
  Value *pick(Value *x, int64_t axis, Dim index) { return squeeze(slice(x, axis, index, 1), axis); }
  /// Refuses sizes that do not add up to the axis.
  SmallVector<Value *> split(Value *x, int64_t axis, ArrayRef<Dim> sizes);
  /// Concatenates parts whose other symbolic sizes may agree only at run time.
  Value *join(ArrayRef<Value *> parts, int64_t axis);
  /// Joins parts along a new axis.
  Value *stack(ArrayRef<Value *> parts, int64_t axis);
  /// Gives an axis the size that it must have at run time, if one of the two is symbolic.
  Value *assumeSize(Value *x, int64_t axis, Dim size);

  Value *gather(Value *x, Value *indices, int64_t axis = 0);
  Value *reduce(ReduceKind kind, Value *x, Ints axes);
  /// NumPy's matmul.
  Value *matmul(Value *a, Value *b);

private:
  Value *materialize(Term term, Term partner);
  /// Makes the operands' sizes agree wherever they are not broadcast, but for the last axes.
  void alignSizes(MutableArrayRef<Value *> operands, int64_t lastAxesLeft = 0);
};

/// first, first + 1, ..., end - 1.
Ints axesBetween(int64_t first, int64_t end);

/// ONNX counts a negative axis from the end. Refuses one that is out of range.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// Keeps their order, and refuses one that is repeated.
Ints normalizeAxes(ArrayRef<int64_t> axes, int64_t rank);

/// Refuses a value of another rank, calling it `role`.
void expectRank(const Value *x, StringRef role, int64_t least, int64_t most);
inline void expectRank(const Value *x, StringRef role, int64_t rank) {
  expectRank(x, role, rank, rank);
}
/// Refuses a list of another length.
void expectLength(StringRef role, size_t length, int64_t wanted);

} // namespace dlac::importer
