// Winograd mode adds four inputs up in fp16, so it overflows from a quarter of fp16's range on.
// Where nothing bounds a layer's input, that is stored at a quarter of its size. Convolutions take
// the factor into their weights on both sides, so this costs no operation.
#pragma once

#include "targets/nvdla/ir/Network.h"

#include <llvm/ADT/IntEqClasses.h>

namespace dlac::nvdla::backend {

class WinogradHeadroom {
public:
  /// The layers are legal and fused.
  explicit WinogradHeadroom(Network &network);

  /// Whether the convolution can run in Winograd mode for all inputs that direct mode takes.
  bool allows(const Layer &layer);
  /// Scales the features that the layers in Winograd mode need scaled.
  void apply();

private:
  unsigned classOf(const Box &box) const { return classes_[box.feature->id]; }

  Network &network_;
  /// Features that must have one scale, since no convolution stands between them.
  llvm::IntEqClasses classes_;
  /// By class: it holds a port or another feature whose scale is fixed.
  std::vector<bool> isFixed_;
  /// By class: the filters on its border, until their weights have been looked at.
  std::vector<SmallVector<const Filter *, 2>> filters_;
};

} // namespace dlac::nvdla::backend
