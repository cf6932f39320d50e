// Conv(Pad(x)) and Pool(Pad(x)) take the padding into their window, when only spatial axes are
// padded and the fill is what the window's own padding acts as.
#include "analysis/ValueRanges.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"
#include "ir/ops/integer/IntegerLayers.h"
#include "passes/Match.h"
#include "passes/Passes.h"

namespace dlac {
namespace {

struct SpatialPad {
  Value *source;
  double fill;
  /// The user's window with the padding added.
  Window window;
};

std::optional<SpatialPad> spatialPad(const Value *x, Window window, bool isNhwc = false) {
  const auto *pad = x->producedBy<PadOp>();
  if (!pad || pad->mode != PadMode::Constant || !isStatic(pad->begin) || !isStatic(pad->end))
    return std::nullopt;
  const Value *fillOperand = x->producer()->input(1);
  const std::optional<double> fill = fillOperand ? uniformValue(fillOperand) : 0.0;
  const int64_t channels = isNhwc ? 3 : 1, first = isNhwc ? 1 : 2;
  if (!fill || pad->begin[0] + pad->begin[channels] + pad->end[0] + pad->end[channels] != 0)
    return std::nullopt;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    window.padsBegin[axis] += pad->begin[first + axis].value();
    window.padsEnd[axis] += pad->end[first + axis].value();
  }
  return SpatialPad{x->producer()->input(), *fill, std::move(window)};
}

bool everyWindowMeetsData(const Window &window) {
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    if (window.dilations[axis] != 1 ||
        std::max(window.padsBegin[axis], window.padsEnd[axis]) >= window.kernel[axis])
      return false;
  return true;
}

Value *foldIntoConv(Node &node, const ConvOp &op, Builder &builder) {
  const auto pad = spatialPad(node.input(), op.window);
  if (!pad || pad->fill != 0)
    return nullptr;
  return builder.add(ConvOp{pad->window, op.groups}, {pad->source, node.input(1), node.input(2)});
}

Value *foldIntoIntegerConv(Node &node, IntegerConvOp op, Builder &builder) {
  const auto pad = spatialPad(node.input(), op.window, /*isNhwc=*/true);
  if (!pad || op.transposed || pad->fill != double(op.sums.input.zeroPoint))
    return nullptr;
  op.window = pad->window;
  return builder.add(op, {pad->source, node.input(1), node.input(2)});
}

Value *foldIntoPool(Node &node, PoolOp op, Builder &builder) {
  const auto pad = spatialPad(node.input(), op.window);
  if (!pad || op.ceilMode || !everyWindowMeetsData(pad->window))
    return nullptr;
  // Some exporters write the lowest float for minus infinity.
  const bool actsAsPadding =
      op.kind == PoolKind::Max
          ? pad->fill <= -1e38 || pad->fill <= ValueRanges(node.graph())[pad->source].proven.least
          : pad->fill == 0 && (op.countIncludePad || !op.window.isPadded());
  if (!actsAsPadding)
    return nullptr;
  op.window = pad->window;
  op.countIncludePad = op.kind == PoolKind::Average;
  return builder.add(op, {pad->source});
}

} // namespace

bool foldPads(Graph &graph) {
  return rewriteNodes(graph, [](Node &node, Builder &builder) -> Value * {
    if (const auto *op = node.as<ConvOp>())
      return foldIntoConv(node, *op, builder);
    if (const auto *op = node.as<IntegerConvOp>())
      return foldIntoIntegerConv(node, *op, builder);
    if (const auto *op = node.as<PoolOp>())
      return foldIntoPool(node, *op, builder);
    return nullptr;
  });
}

} // namespace dlac
