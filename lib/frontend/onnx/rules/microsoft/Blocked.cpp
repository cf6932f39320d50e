// The operators of com.microsoft.nchwc, on images in the form that BlockedLayout.h describes.
#include "frontend/onnx/rules/microsoft/Families.h"
#include "frontend/onnx/rules/nn/Windows.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Resize.h"
#include "support/Math.h"

namespace dlac::importer::microsoft {
namespace {

int64_t blockWidth(NodeImport &n) {
  const BlockedLayout &layout = n.scope().session().blockedLayout;
  if (!layout.nodes.contains(&n.node()))
    refuse("images in blocks of channels are not supported within a function");
  expectRank(n.input(), "its input", 4);
  return layout.width;
}

Results reorderInput(NodeImport &n) {
  const int64_t width = blockWidth(n);
  Value *x = n.moveAxis(n.input(), n.flag("channels_last") ? 3 : 1, 1);
  const int64_t padding = roundUp(x->size(1), width) - x->size(1);
  return padding == 0 ? x : n.add(PadOp{Shape(4, 0), {0, padding, 0, 0}}, {x});
}

Results reorderOutput(NodeImport &n) {
  blockWidth(n);
  Value *x = n.slice(n.input(), 1, 0, n.countAttr("channels"));
  return n.moveAxis(x, 1, n.flag("channels_last") ? 3 : 1);
}

Results blockedConv(NodeImport &n) {
  const int64_t width = blockWidth(n);
  const Tensor weights = n.contents(1);
  // --constant may have replaced those that were checked.
  expectRank(n.input(1), "the weights", 4);
  if (weights.size(0) % width != 0 || (weights.size(1) > width && weights.size(1) % width != 0))
    refuse("its weights are ", weights.type(), ", which are not whole blocks of ", width);
  Value *plain = n.constant(unblockedWeights(weights, width));
  return finishConv(n, convolve(n, n.input(), plain, n.optionalInput(2)));
}

Results blockedPool(NodeImport &n) {
  blockWidth(n);
  return importAs(n, n.node().opType, {n.input()});
}

Results blockedUpsample(NodeImport &n) {
  using enum ResizeCoordinates;
  blockWidth(n);
  const Ints scales = n.intsAttr("scales");
  expectLength("scales", scales.size(), 4);
  if (scales[0] != 1 || scales[1] != 1 || scales[2] < 1 || scales[3] < 1)
    refuse("its scales are ", joined(scales), ", but it can only enlarge the height and the width");
  constexpr ResizeCoordinates kCoordinates[] = {Asymmetric, AlignCorners, HalfPixel};
  ResizeOp op{.shape = n.input()->shape(), .rounding = NearestRounding::Floor};
  op.coordinates = kCoordinates[n.choiceAttr("coordinate_transformation_mode",
                                             {"asymmetric", "align_corners", "half_pixel"})];
  op.mode = ResizeMode(n.choiceAttr("mode", {"nearest", "linear"}));
  if (op.mode == ResizeMode::Nearest && op.coordinates != Asymmetric)
    refuse("the mode 'nearest' takes only asymmetric coordinates");
  for (const int64_t axis : {2, 3})
    op.shape[axis] = op.shape[axis] * scales[axis];
  op.scales.assign(scales.begin(), scales.end());
  return n.add(op, {n.input()});
}

constexpr Rule kBlockedRules[] = {
    {"com.microsoft.nchwc.AveragePool", 1, "pool", blockedPool, 1},
    {"com.microsoft.nchwc.Conv", 1, "conv binary unary", blockedConv, 1},
    {"com.microsoft.nchwc.GlobalAveragePool", 1, "reduce", blockedPool, 1},
    {"com.microsoft.nchwc.GlobalMaxPool", 1, "reduce", blockedPool, 1},
    {"com.microsoft.nchwc.MaxPool", 1, "pool", blockedPool, 1},
    {"com.microsoft.nchwc.ReorderInput", 1, "transpose pad", reorderInput, 1},
    {"com.microsoft.nchwc.ReorderOutput", 1, "slice transpose", reorderOutput, 1},
    {"com.microsoft.nchwc.Upsample", 1, "resize", blockedUpsample, 1},
};

} // namespace

ArrayRef<Rule> blockedRules() {
  return kBlockedRules;
}

} // namespace dlac::importer::microsoft
