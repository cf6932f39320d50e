// Sequences whose length only the run knows. Such a sequence is an Item of the kind Stack. Its
// first part has the elements along axis 0. If they may differ in shape, each is padded at its
// ends, and a second part, i64[length, rank], has their shapes. An element of a lower rank has -1
// there for the last axes, which it lacks.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// What the elements of a stack have in common.
struct StackForm {
  /// In the model.
  ElementType element;
  /// Along an axis in which they differ, it has room for the largest.
  Shape shape;
  Ints raggedAxes;

  bool operator==(const StackForm &) const = default;
};

/// Whether it is a Sequence or a Stack, or an optional that holds nothing.
bool mayBeStacked(const Item &item);

/// The form that holds all the elements of the items, of which a tensor is one element. A size for
/// which `isLocal` holds counts as differing. There is none for no elements.
std::optional<StackForm> commonForm(ArrayRef<Item> items,
                                    llvm::function_ref<bool(Dim)> isLocal = {});
Item toStack(Emitter &e, const Item &item, const StackForm &form);
/// In its own form. Refuses an empty sequence.
Item toStack(Emitter &e, const Item &item);

inline Dim stackLength(const Item &stack) {
  return stack.parts[0].value->dim(0);
}
/// i64[length, rank], whether it has such a part or not.
Value *stackShapes(Emitter &e, const Item &stack);

Item sliceStack(Emitter &e, const Item &stack, Dim start, Dim count);
/// One after another. They have one form.
Item joinStacks(Emitter &e, ArrayRef<Item> stacks);
/// The elements without their padding, along axis 0. The run fails if they differ in any axis but
/// `exceptAxis`, which keeps its padding.
Value *evenRows(NodeImport &n, const Item &stack, int64_t exceptAxis = -1);

} // namespace dlac::importer
