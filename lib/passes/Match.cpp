#include "passes/Match.h"

#include "ir/ops/Movement.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac {

Node *producerOf(const Value *value, UnaryFn fn) {
  const auto *op = value ? value->producedBy<UnaryOp>() : nullptr;
  return op && op->fn == fn ? value->producer() : nullptr;
}

Node *producerOf(const Value *value, BinaryFn fn) {
  const auto *op = value ? value->producedBy<BinaryOp>() : nullptr;
  return op && op->fn == fn ? value->producer() : nullptr;
}

std::optional<double> uniformValue(const Value *value) {
  const Tensor *tensor = value->constant();
  if (!tensor || tensor->elementCount() == 0)
    return std::nullopt;
  const Tensor elements = tensor->unpacked();
  const ArrayRef<uint8_t> bytes = elements.bytes();
  const size_t step = elementBytes(tensor->element());
  if (bytes.drop_front(step) != bytes.drop_back(step))
    return std::nullopt;
  return tensor->numberAt(0);
}

bool isNear(double value, double expected) {
  return std::abs(value - expected) <= 1e-6 * std::abs(expected);
}

Value *operandWith(const Value *value, BinaryFn fn, double expected) {
  const Node *node = producerOf(value, fn);
  if (!node || node->input()->type() != value->type())
    return nullptr;
  const std::optional<double> number = uniformValue(node->input(1));
  return number && isNear(*number, expected) ? node->input() : nullptr;
}

Ints composed(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  return permuted(Ints(first.begin(), first.end()), second);
}

Ints inverted(ArrayRef<int64_t> permutation) {
  Ints inverse(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis)
    inverse[permutation[axis]] = int64_t(axis);
  return inverse;
}

bool keepsElementOrder(ArrayRef<int64_t> permutation, ArrayRef<Dim> shape) {
  Ints longAxes;
  llvm::copy_if(permutation, std::back_inserter(longAxes),
                [&](int64_t axis) { return shape[axis] != 1; });
  return llvm::is_sorted(longAxes);
}

Value *mergedTranspose(Builder &builder, Value *x, ArrayRef<int64_t> permutation) {
  if (x->constant())
    return builder.constant(x->constant()->transposed(permutation));
  if (const auto *inner = x->producedBy<TransposeOp>())
    return builder.transpose(x->producer()->input(), composed(inner->permutation, permutation));
  return builder.transpose(x, Ints(permutation.begin(), permutation.end()));
}

} // namespace dlac
