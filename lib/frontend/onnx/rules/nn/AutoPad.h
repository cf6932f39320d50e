// What auto_pad means.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"

namespace dlac::importer {

enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

AutoPad readAutoPad(NodeImport &n);
inline bool isSame(AutoPad mode) {
  return mode == AutoPad::SameUpper || mode == AutoPad::SameLower;
}

/// Whether SAME is what ONNX's text and TensorFlow say, rather than what ONNX Runtime computes.
/// They differ for a window that is narrower than its stride, and for a dilated pool.
bool meansTensorFlowsSame(const NodeImport &n);

/// What is done to an image before the window moves over it.
struct Framing {
  /// Only those that vary with a symbolic size. The window holds the others.
  std::optional<PadOp> pads;
  /// Of the padded image.
  std::optional<SliceOp> crop;

  Value *apply(Emitter &e, Value *x, Value *fill = nullptr) const;
};

enum class WindowUse { Convolution, Pool };

/// Sets the window's pads, and returns the rest.
Framing applyAutoPad(NodeImport &n, const Value *x, Window &window, WindowUse use);

} // namespace dlac::importer
