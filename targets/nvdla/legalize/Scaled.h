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

/// Element by element, broadcast, and then compacted.
Tensor combined(const Tensor &a, const Tensor &b,
                llvm::function_ref<double(double, double)> function);

} // namespace dlac::nvdla::backend
