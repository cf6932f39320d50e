// A tensor that is stored in other units than its own.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace dlac::nvdla::backend {

/// real = stored * scales + offsets. The two are f32, have the tensor's rank, are broadcast, and
/// have size 1 along each axis on which they do not vary.
struct Scaled {
  Value *stored = nullptr;
  Tensor scales, offsets;

  /// In its own units.
  static Scaled plain(Value *value);
  bool hasOffsets() const;
  bool hasPositiveScales() const;
  /// The largest magnitude of a scale over the least.
  double spread() const;
  /// The axes along which the scales or the offsets vary.
  Ints varyingAxes() const;
};

Tensor broadcast(const Tensor &numbers, ArrayRef<int64_t> sizes);
/// With size 1 along each axis on which the numbers do not vary.
Tensor compacted(const Tensor &numbers);
/// Element by element, broadcast, and then compacted.
Tensor combined(const Tensor &a, const Tensor &b,
                llvm::function_ref<double(double, double)> function);
/// The numbers for the result of a node that only moves elements, given those for its operands.
Tensor moved(const Node &node, ArrayRef<Tensor> numbers);

} // namespace dlac::nvdla::backend
