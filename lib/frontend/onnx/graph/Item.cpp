#include "frontend/onnx/graph/Item.h"

#include "frontend/onnx/format/TypeCodes.h"

namespace dlac::importer {
namespace {

void expectKind(Item::Kind found, Item::Kind wanted) {
  static constexpr StringRef kWords[] = {"nothing", "a tensor", "a sequence", "a failed result"};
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

ElementType computedAs(ElementType element) {
  return isHalf(element) ? ElementType::F32 : element;
}

} // namespace dlac::importer
