#include "frontend/onnx/graph/Item.h"

#include "frontend/onnx/format/TypeCodes.h"

namespace dlac::importer {
namespace {

void expectKind(Item::Kind found, Item::Kind wanted) {
  static constexpr StringRef kWords[] = {"nothing", "a tensor", "a sequence",
                                         "a sequence whose length the data decides",
                                         "a failed result"};
  if (found != wanted)
    refuse("it is given ", kWords[int(found)], " where it needs ", kWords[int(wanted)]);
}

} // namespace

const TypedValue &Item::tensor() const {
  expectKind(kind, Kind::Tensor);
  return parts[0];
}

ArrayRef<TypedValue> Item::sequence() const {
  expectKind(kind, Kind::Sequence);
  return parts;
}

SmallVector<Value *> valuesOf(ArrayRef<Item> items) {
  SmallVector<Value *> values;
  for (const Item &item : items)
    for (const TypedValue &part : item.parts)
      values.push_back(part.value);
  return values;
}

Items withValues(ArrayRef<Item> pattern, ArrayRef<Value *> values) {
  Items items = pattern;
  const auto *next = values.begin();
  for (Item &item : items)
    for (TypedValue &part : item.parts)
      part.value = *next++;
  return items;
}

ElementType computedAs(ElementType element) {
  return isHalf(element) ? ElementType::F32 : element;
}

} // namespace dlac::importer
