// Operators that hold computed numbers to what the rest of the graph relies on.
#pragma once

#include "ir/Op.h"

namespace dlac {

/// (number: i64[]) binds the symbol `size` to the number, and fails outside the symbol's bounds.
/// Its result is an empty u8[size, 0], which only shows that it is the node that binds.
struct ReadSizeOp {
  static constexpr char kName[] = "read_size";
  Dim size;
  /// What set the upper bound, such as an option. If empty, a larger number is a fault in the data.
  std::string limitedBy;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

/// (x, condition: bool[]) gives x, and fails with the message unless the condition holds.
struct CheckOp {
  static constexpr char kName[] = "check";
  std::string message;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
