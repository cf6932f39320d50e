#include "ir/ops/sizes/Checks.h"

namespace dlac {

void ReadSizeOp::fields(FieldVisitor &visit) {
  visit("size", size);
  visit("limited_by", limitedBy);
}

Types ReadSizeOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectType(0, {ElementType::I64, {}});
  if (size.symbolName().empty() || size.least() < 0)
    refuse("its size is ", size, ", but must be a symbol that is not negative");
  return {{ElementType::U8, {size, 0}}};
}

void CheckOp::fields(FieldVisitor &visit) {
  visit("message", message);
}

Types CheckOp::infer(const Operands &in) const {
  in.expectCount(2);
  in.expectType(1, {ElementType::Bool, {}});
  if (message.empty())
    refuse("it has no message");
  return {in[0]};
}

} // namespace dlac
