#include "targets/nvdla/lower/ops/Volumes.h"

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kDepth = 2;

/// Leaves the shape to the caller. If one of the two is 1, no element moves.
Operand withDepthAndChannelsSwapped(Context &context, const Operand &x) {
  return std::min(x.shape[1], x.shape[2]) == 1
             ? x
             : context.transpose(
                   x.reshaped({x.shape[0], x.shape[1], x.shape[2], x.shape[3] * x.shape[4]}),
                   {0, 2, 1, 3});
}

} // namespace

Operand asVolume(const Operand &x) {
  Ints shape = x.shape;
  shape.insert(shape.begin() + kDepth, 5 - x.rank(), 1);
  return x.reshaped(std::move(shape));
}

std::array<WindowAxis, 3> windowAxesOf(const Window &window, const Value &result) {
  std::array<WindowAxis, 3> axes;
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    axes[3 - window.rank() + axis] = {result.size(2 + axis), window.kernel[axis],
                                      window.strides[axis], window.dilations[axis],
                                      window.padsBegin[axis]};
  return axes;
}

Operand framesOf(Context &context, const Operand &volume) {
  const Ints &shape = volume.shape;
  return withDepthAndChannelsSwapped(context, volume)
      .reshaped({shape[0] * shape[kDepth], shape[1], shape[3], shape[4]});
}

Operand volumeOf(Context &context, const Operand &frames, int64_t depth) {
  const Ints &shape = frames.shape;
  return withDepthAndChannelsSwapped(
             context, frames.reshaped({shape[0] / depth, depth, shape[1], shape[2], shape[3]}))
      .reshaped({shape[0] / depth, shape[1], depth, shape[2], shape[3]});
}

Operand stackDepthTaps(Context &context, const Operand &volume, const WindowAxis &depth) {
  const int64_t before = std::max<int64_t>(depth.pad, 0), first = before - depth.pad;
  const int64_t after =
      std::max<int64_t>(depth.inputsFor(depth.outputs) - depth.pad - volume.shape[kDepth], 0);
  const Operand x = context.pad(volume, kDepth, before, after, 0);
  if (depth.kernel == 1)
    return framesOf(context, context.slice(x, kDepth, {first, depth.outputs, depth.stride}));

  // Padding has put the depth outermost.
  const Layout from =
      before + after > 0 ? layoutOf(x.shape, 1, {2, 0, 3, 4}) : layoutOf(x.shape, 1);
  Placed source = context.placeCompactly(x.view, from);
  source.box = context.whole(source.box);

  // An atom's taps lie side by side, so that a group of channels stays one range of lanes.
  const Hardware &hardware = context.network().hardware;
  const int64_t atom = hardware.atomLanes(), frame = from.factors[kDepth].stride;
  const int64_t pixels = x.shape[3] * x.shape[4];
  Rearrangement moves{first * frame,
                      {{hardware.surfaces(source.box.channels.size), {1, 0}, {depth.kernel, 0}},
                       {depth.kernel, {0, depth.dilation * frame}, {1, 0}},
                       {x.shape[0], {0, from.factors[0].stride}, {0, depth.outputs * pixels}},
                       {depth.outputs, {0, depth.stride * frame}, {0, pixels}},
                       {pixels, {0, 1}, {0, 1}}}};
  Lanes lanes;
  for (const int32_t lane : source.lanes)
    for (int64_t tap = 0; tap < depth.kernel; ++tap)
      lanes.push_back(int32_t((lane / atom * depth.kernel + tap) * atom + lane % atom));
  const Ints shape{x.shape[0] * depth.outputs, x.shape[1] * depth.kernel, x.shape[3], x.shape[4]};
  const Layout to = layoutOf(shape, 1);
  Feature &stacked = context.network().addFeature(std::ranges::max(lanes) + 1, to.height, to.width);
  stacked.needsDenseRows = source.box.feature->needsDenseRows = true;
  context.add({.input = source.box, .output = stacked.whole(), .head = std::move(moves)});
  return operandOf(context.placeCompactly(operandOf({stacked.whole(), lanes}, to, shape).view, to),
                   to, shape);
}

} // namespace dlac::nvdla::backend
