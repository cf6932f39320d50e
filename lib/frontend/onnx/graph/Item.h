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

/// Sequences and optionals are resolved at import: an optional is what it holds, or is absent.
struct Item {
  enum class Kind { Absent, Tensor, Sequence, Failed };

  Item(Kind kind = Kind::Absent, ArrayRef<TypedValue> parts = {})
      : kind(kind), parts(parts.begin(), parts.end()) {}
  Item(TypedValue part) : Item(Kind::Tensor, part) {}
  Item(Value *value) : Item(value ? Item(TypedValue{value}) : Item()) {}

  /// These refuse an item of another kind.
  const TypedValue &tensor() const;
  ArrayRef<TypedValue> sequence() const;

  Kind kind;
  SmallVector<TypedValue, 1> parts;
};

using Items = std::vector<Item>;

/// The type in which a tensor of the model's type is computed.
ElementType computedAs(ElementType element);

} // namespace dlac::importer
