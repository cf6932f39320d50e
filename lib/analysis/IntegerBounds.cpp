#include "analysis/IntegerBounds.h"

#include "analysis/Bounds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Selection.h"
#include "ir/ops/Sequential.h"
#include "ir/ops/sizes/Checks.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {
namespace {

/// What bounds a size, such as a Sigmoid or a Clip, stands close before it.
constexpr int kMostNodesBack = 48;

class BackwardBounds {
public:
  Interval of(const Value *value, int depth = 0) {
    if (const auto known = known_.find(value); known != known_.end())
      return known->second;
    const Interval bounds = value->constant() ? ofConstant(*value->constant())
                            : value->producer() && depth < kMostNodesBack
                                ? asStored(ofResult(*value, depth + 1), value->element())
                                : boundsOfType(value->element());
    return known_[value] = bounds;
  }

private:
  static Interval ofConstant(const Tensor &tensor) {
    Interval bounds{INFINITY, -INFINITY};
    for (int64_t i = 0; i < tensor.elementCount(); ++i)
      bounds = hull(bounds, {tensor.numberAt(i), tensor.numberAt(i)});
    return bounds.least <= bounds.most ? bounds : Interval{};
  }

  static Interval ofSize(Dim size) { return {double(size.least()), double(size.most())}; }

  static Interval asStored(Interval exact, ElementType element) {
    const Interval all = boundsOfType(element);
    if (element == ElementType::F32 && exact.magnitude() < 1e38)
      return hull(exact, {float(exact.least), float(exact.most)});
    if (isFloat(element))
      return exact;
    exact = {std::trunc(exact.least), std::trunc(exact.most)};
    const bool mayWrap = element != ElementType::I32 && element != ElementType::I64;
    return mayWrap && hull(exact, all) != all ? all : clamped(exact, all);
  }

  Interval ofResult(const Value &value, int depth) {
    const Node &node = *value.producer();
    const auto ofOperand = [&](const Value *operand) { return of(operand, depth); };
    const auto indicesAlong = [&](int64_t axis) {
      return Interval{0, std::max(ofSize(node.input()->dim(axis)).most - 1, 0.0)};
    };
    if (const auto *op = node.as<TopKOp>())
      return &value == node.output() ? ofOperand(node.input()) : indicesAlong(op->axis);
    if (&value != node.output() || value.element() == ElementType::Bool)
      return kAnyNumber;
    if (const auto *op = node.as<ArgReduceOp>())
      return indicesAlong(op->axis);
    if (node.as<NonZeroOp>())
      return indicesAlong(0);
    if (node.as<CastOp>() || node.as<CheckOp>())
      return isStorageOnly(value.element()) ? kAnyNumber : ofOperand(node.input());
    if (const auto *op = node.as<CumulativeOp>(); op && !op->multiply)
      return ofOperand(node.input()) *
             Interval{op->exclusive ? 0.0 : 1.0, ofSize(node.input()->dim(op->axis)).most};
    if (const auto *op = node.as<DimValuesOp>(); op && !op->values.empty()) {
      Interval bounds = ofSize(op->values[0]);
      for (const Dim size : op->values)
        bounds = hull(bounds, ofSize(size));
      return bounds;
    }
    // A quotient's bounds are a product with a reciprocal, which may fall just short of an integer.
    const auto *binary = node.as<BinaryOp>();
    const Interval bounds = realBounds(node, ofOperand);
    return binary && binary->fn == BinaryFn::Div && isInteger(value.element())
               ? bounds * Interval{1 - 1e-15, 1 + 1e-15}
               : bounds;
  }

  llvm::DenseMap<const Value *, Interval> known_;
};

} // namespace

std::pair<int64_t, int64_t> integerBounds(const Value &value) {
  const Interval bounds = BackwardBounds().of(&value);
  // Past this a double does not hold every integer.
  constexpr double kMostExact = 0x1p53;
  return {std::abs(bounds.least) < kMostExact ? int64_t(bounds.least) : -INT64_MAX,
          std::abs(bounds.most) < kMostExact ? int64_t(bounds.most) : INT64_MAX};
}

} // namespace dlac
