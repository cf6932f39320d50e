#include "frontend/onnx/sizes/Stacks.h"

#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/Movement.h"

namespace dlac::importer {
namespace {

void makeRagged(StackForm &form, int64_t axis, Dim other) {
  form.shape[axis] = std::max(form.shape[axis].most(), other.most());
  if (!llvm::is_contained(form.raggedAxes, axis))
    form.raggedAxes.insert(llvm::upper_bound(form.raggedAxes, axis), axis);
}

void addRaggedAxes(StackForm &form, size_t rank) {
  while (form.shape.size() < rank) {
    form.raggedAxes.push_back(int64_t(form.shape.size()));
    form.shape.push_back(1);
  }
}

void widenForm(std::optional<StackForm> &form, StackForm other) {
  if (!form)
    form = other;
  if (form->element != other.element)
    refuse("a sequence that the data changes holds both ", TensorType{form->element, form->shape},
           " and ", TensorType{other.element, other.shape}, ", which differ in type");
  addRaggedAxes(*form, other.shape.size());
  addRaggedAxes(other, form->shape.size());
  for (int64_t axis = 0; axis < int64_t(other.shape.size()); ++axis)
    if (form->shape[axis] != other.shape[axis] || llvm::is_contained(other.raggedAxes, axis))
      makeRagged(*form, axis, other.shape[axis]);
}

Value *paddedRows(Emitter &e, Value *rows, const StackForm &form) {
  rows = e.placeAt(rows, 0, int64_t(form.shape.size()) + 1);
  PadOp op{Shape(rows->rank(), 0), Shape(rows->rank(), 0)};
  for (const int64_t axis : form.raggedAxes)
    op.end[axis + 1] = form.shape[axis] - rows->dim(axis + 1);
  return op.end == op.begin ? rows : e.add(op, {rows});
}

Value *paddedShapes(Emitter &e, Value *shapes, const StackForm &form) {
  const Dim missing = int64_t(form.shape.size()) - shapes->dim(1);
  return missing == 0 ? shapes : e.add(PadOp{{0, 0}, {0, missing}}, {shapes, e.sizeScalar(-1)});
}

} // namespace

bool mayBeStacked(const Item &item) {
  return item.kind != Item::Kind::Tensor;
}

std::optional<StackForm> commonForm(ArrayRef<Item> items, llvm::function_ref<bool(Dim)> isLocal) {
  std::optional<StackForm> form;
  for (const Item &item : items) {
    const bool isStack = item.kind == Item::Kind::Stack;
    for (const TypedValue &part : ArrayRef<TypedValue>(item.parts).take_front(isStack ? 1 : -1)) {
      const Shape &shape = part.value->shape();
      widenForm(form,
                {*part.element, Shape(shape.begin() + isStack, shape.end()), item.raggedAxes});
    }
  }
  for (int64_t axis = 0; form && isLocal && axis < int64_t(form->shape.size()); ++axis)
    if (isLocal(form->shape[axis]))
      makeRagged(*form, axis, 0);
  return form;
}

Value *stackShapes(Emitter &e, const Item &stack) {
  if (!stack.raggedAxes.empty())
    return e.assumeSize(stack.parts[1].value, 0, stackLength(stack));
  const ArrayRef<Dim> shape = ArrayRef<Dim>(stack.parts[0].value->shape()).drop_front();
  return e.expand(e.sizeVector(shape), {stackLength(stack), int64_t(shape.size())});
}

Item toStack(Emitter &e, const Item &item, const StackForm &form) {
  const auto stackOf = [&](Value *rows) {
    return Item(Item::Kind::Stack, TypedValue{rows, form.element});
  };
  Item stack = item;
  if (item.parts.empty()) {
    Shape shape = form.shape;
    shape.insert(shape.begin(), 0);
    const Ints none(shape.size(), 0);
    stack = stackOf(e.reshape(e.constant(Tensor(computedAs(form.element), none)), shape));
  } else if (item.kind != Item::Kind::Stack) {
    Items rows;
    for (const TypedValue &part : item.parts)
      rows.push_back(toStack(e, stackOf(e.unsqueeze(part.value, 0)), form));
    return joinStacks(e, rows);
  }
  Item result = stackOf(paddedRows(e, stack.parts[0].value, form));
  if (!form.raggedAxes.empty())
    result.parts.push_back({paddedShapes(e, stackShapes(e, stack), form), ElementType::I64});
  result.raggedAxes = form.raggedAxes;
  result.mayBeAbsent = item.mayBeAbsent || item.kind == Item::Kind::Absent;
  return result;
}

Item toStack(Emitter &e, const Item &item) {
  const std::optional<StackForm> form = commonForm(item);
  if (!form)
    refuse("its sequence is empty");
  return toStack(e, item, *form);
}

Item sliceStack(Emitter &e, const Item &stack, Dim start, Dim count) {
  Item result = stack;
  for (TypedValue &part : result.parts)
    part.value = e.slice(e.assumeSize(part.value, 0, stackLength(stack)), 0, start, count);
  return result;
}

Item joinStacks(Emitter &e, ArrayRef<Item> stacks) {
  Item result = stacks[0];
  for (size_t index = 0; index < result.parts.size(); ++index) {
    SmallVector<Value *> parts;
    for (const Item &stack : stacks)
      parts.push_back(stack.parts[index].value);
    result.parts[index].value = e.join(parts, 0);
  }
  return result;
}

Value *evenRows(NodeImport &n, const Item &stack, int64_t exceptAxis) {
  Value *rows = stack.parts[0].value;
  for (const int64_t axis : stack.raggedAxes) {
    if (axis == exceptAxis)
      continue;
    Value *sizes = n.pick(stackShapes(n, stack), 1, axis);
    Value *largest = n.maximum(n.reshape(n.reduce(ReduceKind::Max, sizes, {0}), {}), 0);
    largest = n.checked(largest, n.atMost(largest, n.reduce(ReduceKind::Min, sizes, {0})),
                        text("the tensors that it joins differ in the size of axis ", axis));
    rows = n.slice(rows, axis + 1, 0, readSize(n, largest, rows->dim(axis + 1)));
  }
  return rows;
}

} // namespace dlac::importer
