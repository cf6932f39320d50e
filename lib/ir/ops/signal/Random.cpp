#include "ir/ops/signal/Random.h"

#include "ir/Graph.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {

Types SeedOp::infer(const Operands &in) const {
  in.expectCount(0);
  return {{ElementType::I64, {}}};
}

bool readsSeed(const Node &node) {
  return node.as<SeedOp>() || llvm::any_of(node.regions(), [](const auto &region) {
           return llvm::any_of(region->nodes(), readsSeed);
         });
}

ArrayRef<StringRef> spellings(Distribution) {
  static constexpr StringRef words[] = {"uniform", "normal"};
  return words;
}

void RandomOp::fields(FieldVisitor &visit) {
  visit("distribution", distribution);
  visit("element", element);
  visit("shape", shape);
  visit("stream", stream);
}

Types RandomOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectType(0, {ElementType::I64, {}});
  if (!isFloat(element) || isStorageOnly(element))
    refuse("it cannot draw numbers of the type ", element, "; draw floats and cast them");
  return {{element, shape}};
}

} // namespace dlac
