// What a name in an ONNX graph stands for during import.
#pragma once

#include "ir/Graph.h"

namespace dlac::importer {

/// One tensor of the model. A tensor of f16 or bf16 is computed in f32.
struct TypedValue {
  Value *value = nullptr;
  /// Its type in the model. A rule leaves it out where floats keep the type of their operands.
  std::optional<ElementType> element;
};

/// Sequences and optionals are resolved at import: an optional is what it holds, or is absent. A
/// sequence whose length only the run knows is a stack: see sizes/Stacks.h.
struct Item {
  enum class Kind { Absent, Tensor, Sequence, Stack, Failed };

  Item(Kind kind = Kind::Absent, ArrayRef<TypedValue> parts = {})
      : kind(kind), parts(parts.begin(), parts.end()) {}
  Item(TypedValue part) : Item(Kind::Tensor, part) {}
  Item(Value *value) : Item(value ? Item(TypedValue{value}) : Item()) {}

  /// These refuse an item of another kind.
  const TypedValue &tensor() const;
  ArrayRef<TypedValue> sequence() const;

  Kind kind;
  SmallVector<TypedValue, 1> parts;
  /// Of a stack: the axes in which its elements may differ, and whether an empty one may stand for
  /// an optional that holds nothing.
  Ints raggedAxes;
  bool mayBeAbsent = false;
};

using Items = std::vector<Item>;

/// The values of all the items' parts, in order.
SmallVector<Value *> valuesOf(ArrayRef<Item> items);
/// The same items, with other values in their parts.
Items withValues(ArrayRef<Item> pattern, ArrayRef<Value *> values);

/// The type in which a tensor of the model's type is computed.
ElementType computedAs(ElementType element);

} // namespace dlac::importer
