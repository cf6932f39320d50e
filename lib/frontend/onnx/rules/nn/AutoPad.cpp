#include "frontend/onnx/rules/nn/AutoPad.h"

namespace dlac::importer {
namespace {

/// Windows that are narrower than their stride leave `surplus` elements over. ONNX Runtime skips
/// about half of them at the start, and each of its kernels rounds that half in its own way.
Dim skippedAtStart(Dim surplus, AutoPad mode, WindowUse use) {
  const int64_t bias = int64_t(mode == AutoPad::SameLower) + int64_t(use == WindowUse::Convolution);
  return surplus.most() - bias < 2 ? Dim(0) : maxDim(floorDiv(surplus - bias, 2), 0);
}

} // namespace

AutoPad readAutoPad(NodeImport &n) {
  return AutoPad(n.choiceAttr("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

bool meansTensorFlowsSame(const NodeImport &n) {
  const OnnxModel &model = n.scope().session().model;
  return model.followsOnnxText() || model.producer == "tf2onnx" || model.producer == "keras2onnx";
}

Value *Framing::apply(Emitter &e, Value *x, Value *fill) const {
  if (pads)
    x = fill ? e.add(*pads, {x, fill}) : e.add(*pads, {x});
  for (int64_t axis = 2; crop && axis < x->rank(); ++axis)
    x = e.slice(x, axis, crop->starts[axis], crop->sizes[axis]);
  return x;
}

Framing applyAutoPad(NodeImport &n, const Value *x, Window &window, WindowUse use) {
  expectRank(x, "its input", window.rank() + 2);
  const AutoPad mode = readAutoPad(n);
  if (mode != AutoPad::NotSet)
    window.padsBegin = window.padsEnd = Ints(window.rank(), 0);
  if (!isSame(mode))
    return {};
  // ONNX Runtime pads a pool as if it were not dilated.
  const bool countsGaps = use == WindowUse::Convolution || meansTensorFlowsSame(n);
  PadOp pads{Shape(2, 0), Shape(2, 0)};
  SliceOp crop{Shape(2, 0), {x->dim(0), x->dim(1)}};
  bool isCropped = false;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim size = x->dim(axis + 2);
    const int64_t stride = window.strides[axis];
    const int64_t span = countsGaps ? window.extent(axis) : window.kernel[axis];
    const Dim reach = (ceilDiv(size, Dim(stride)) - 1) * stride + span;
    Dim total = reach - size, skipped = 0;
    // Only a window narrower than its stride can fall short of the end. A needless maximum would
    // keep symbolic sizes from cancelling.
    if (span < stride) {
      if (span != window.extent(axis) && total.least() < 0)
        refuse("ONNX and ONNX Runtime disagree on auto_pad for a dilated window of fewer taps than "
               "its stride; give it pads");
      skipped = meansTensorFlowsSame(n)
                    ? 0
                    : skippedAtStart(minDim(size - reach, stride - span), mode, use);
      total = span == 1 ? 0 : maxDim(total, 0);
    }
    pads.begin.push_back(mode == AutoPad::SameUpper ? floorDiv(total, 2) : ceilDiv(total, Dim(2)));
    pads.end.push_back(total - pads.begin.back());
    crop.starts.push_back(skipped);
    crop.sizes.push_back(skipped != 0 ? reach : size + total);
    isCropped |= skipped != 0;
  }
  Framing framing;
  if (isStatic(pads.begin) && isStatic(pads.end)) {
    window.padsBegin = toInts(ArrayRef<Dim>(pads.begin).drop_front(2));
    window.padsEnd = toInts(ArrayRef<Dim>(pads.end).drop_front(2));
    for (int64_t axis = 2; axis < x->rank(); ++axis)
      crop.sizes[axis] = crop.sizes[axis] - pads.begin[axis] - pads.end[axis];
  } else {
    framing.pads = pads;
  }
  if (isCropped)
    framing.crop = crop;
  return framing;
}

} // namespace dlac::importer
