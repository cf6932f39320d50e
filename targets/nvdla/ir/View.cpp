#include "targets/nvdla/ir/View.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace dlac::nvdla::backend {
namespace {

/// Cuts the innermost factor down to `size`, which divides it, and returns what was cut off.
Factor takeInner(Factors &factors, int64_t size) {
  Factor &outer = factors.back();
  const Factor inner{size, outer.isChannel, outer.stride};
  outer.size /= size;
  outer.stride *= size;
  if (outer.size == 1)
    factors.pop_back();
  return inner;
}

/// A view taken apart by axis, in which channel factors have strides too, over the view's lanes.
class AxisView {
public:
  static std::optional<AxisView> of(const View &view, ArrayRef<int64_t> shape) {
    std::optional<std::vector<Factors>> axes = factorsByAxis(view.factors, shape);
    if (!axes)
      return std::nullopt;
    int64_t stride = 1;
    for (Factors &axis : llvm::reverse(*axes))
      for (Factor &factor : llvm::reverse(axis))
        if (factor.isChannel)
          factor.stride = std::exchange(stride, stride * factor.size);
    return AxisView(view, std::move(*axes));
  }

  View joined() const {
    View result{view_.feature, {}, {}, view_.firstPixel + pixelOffset};
    Ints sizes, steps;
    for (const Factors &axis : axes)
      for (const Factor &factor : axis) {
        result.factors.push_back(factor.isChannel ? Factor::channel(factor.size) : factor);
        if (factor.isChannel) {
          sizes.push_back(factor.size);
          steps.push_back(factor.stride);
        }
      }
    for (int64_t channel : offsetsOf(sizes, steps))
      result.lanes.push_back(view_.lanes[channelOffset + channel]);
    result.factors = simplified(result.factors);
    return result;
  }

  std::vector<Factors> axes;
  int64_t channelOffset = 0, pixelOffset = 0;

private:
  AxisView(const View &view, std::vector<Factors> byAxis) : axes(std::move(byAxis)), view_(view) {}

  const View &view_;
};

} // namespace

int64_t Layout::channels() const {
  int64_t count = 1;
  for (const Factor &factor : factors)
    count *= factor.isChannel ? factor.size : 1;
  return count;
}

Layout layoutOf(ArrayRef<int64_t> shape, int64_t channelAxis, ArrayRef<int64_t> pixelOrder) {
  Layout layout{Factors(shape.size())};
  if (channelAxis != kNoAxis)
    layout.factors[channelAxis] = Factor::channel(shape[channelAxis]);
  int64_t pixels = 1;
  for (int64_t axis : llvm::reverse(pixelOrder))
    layout.factors[axis] = Factor::pixel(shape[axis], std::exchange(pixels, pixels * shape[axis]));
  layout.width = pixelOrder.empty() ? 1 : shape[pixelOrder.back()];
  layout.height = pixels / layout.width;
  return layout;
}

Layout layoutOf(ArrayRef<int64_t> shape, int64_t channelAxis) {
  return layoutOf(shape, channelAxis, axesExcept(int64_t(shape.size()), channelAxis));
}

int64_t usualChannelAxis(int64_t rank) {
  return std::min<int64_t>(rank - 1, 1);
}

Ints axesExcept(int64_t rank, int64_t axis) {
  Ints axes;
  for (int64_t i = 0; i < rank; ++i)
    if (i != axis)
      axes.push_back(i);
  return axes;
}

Factors simplified(const Factors &factors) {
  Factors result;
  for (const Factor &factor : factors) {
    if (factor.size == 1)
      continue;
    if (!result.empty() && result.back().isChannel == factor.isChannel &&
        result.back().stride == factor.stride * factor.size)
      result.back() = {result.back().size * factor.size, factor.isChannel, factor.stride};
    else
      result.push_back(factor);
  }
  return result;
}

Factors withDensePixels(Factors factors) {
  int64_t pixels = 1;
  for (Factor &factor : llvm::reverse(factors))
    if (!factor.isChannel)
      factor.stride = std::exchange(pixels, pixels * factor.size);
  return factors;
}

bool refineTogether(Factors &a, Factors &b) {
  Factors restA = simplified(a), restB = simplified(b), doneA, doneB;
  while (!restA.empty()) {
    const auto [smaller, larger] = std::minmax({restA.back().size, restB.back().size});
    if (larger % smaller != 0)
      return false;
    doneA.insert(doneA.begin(), takeInner(restA, smaller));
    doneB.insert(doneB.begin(), takeInner(restB, smaller));
  }
  a = std::move(doneA);
  b = std::move(doneB);
  return true;
}

std::optional<std::vector<Factors>> factorsByAxis(const Factors &factors, ArrayRef<int64_t> shape) {
  Factors rest = simplified(factors);
  std::vector<Factors> axes(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;)
    for (int64_t wanted = shape[axis]; wanted > 1;) {
      const auto [smaller, larger] = std::minmax({wanted, rest.back().size});
      if (larger % smaller != 0)
        return std::nullopt;
      axes[axis].insert(axes[axis].begin(), takeInner(rest, smaller));
      wanted /= smaller;
    }
  return axes;
}

bool isChannelAxis(const View &view, ArrayRef<int64_t> shape, int64_t axis) {
  const std::optional<std::vector<Factors>> axes = factorsByAxis(view.factors, shape);
  return axes && (*axes)[axis] == Factors{Factor::channel(int64_t(view.lanes.size()))};
}

int64_t channelAxisOf(const View &view, ArrayRef<int64_t> shape) {
  const auto rank = int64_t(shape.size());
  for (int64_t axis = 0; axis < rank; ++axis)
    if (isChannelAxis(view, shape, axis))
      return axis;
  return usualChannelAxis(rank);
}

Ints offsetsOf(ArrayRef<int64_t> sizes, ArrayRef<int64_t> steps) {
  Ints offsets{0};
  for (size_t i = 0; i < sizes.size(); ++i) {
    Ints longer;
    longer.reserve(offsets.size() * sizes[i]);
    for (int64_t offset : offsets)
      for (int64_t digit = 0; digit < sizes[i]; ++digit)
        longer.push_back(offset + digit * steps[i]);
    offsets = std::move(longer);
  }
  return offsets;
}

std::optional<View> transposed(const View &view, ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> permutation) {
  std::optional<AxisView> parts = AxisView::of(view, shape);
  if (!parts)
    return std::nullopt;
  const std::vector<Factors> before = parts->axes;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    parts->axes[axis] = before[permutation[axis]];
  return parts->joined();
}

std::optional<View> expanded(const View &view, ArrayRef<int64_t> shape, ArrayRef<int64_t> to) {
  if (shape == to)
    return view;
  std::optional<AxisView> parts = AxisView::of(view, shape);
  if (!parts)
    return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != to[axis])
      parts->axes[axis] = {Factor::pixel(to[axis], 0)};
  return parts->joined();
}

std::optional<View> sliced(const View &view, ArrayRef<int64_t> shape, int64_t axis, Run run) {
  std::optional<AxisView> parts = AxisView::of(view, shape);
  if (!parts || parts->axes[axis].size() > 1)
    return std::nullopt;
  const Factor whole = parts->axes[axis].empty() ? Factor() : parts->axes[axis].front();
  (whole.isChannel ? parts->channelOffset : parts->pixelOffset) = run.start * whole.stride;
  parts->axes[axis] = {{run.count, whole.isChannel, whole.stride * run.step},
                       {run.repeat, whole.isChannel, 0}};
  return parts->joined();
}

void forEachElement(const View &view, llvm::function_ref<void(int64_t lane, int64_t pixel)> visit) {
  auto walk = [&](auto &self, ArrayRef<Factor> factors, int64_t channel, int64_t pixel) -> void {
    if (factors.empty())
      return visit(view.lanes[channel], pixel);
    const Factor &factor = factors.front();
    for (int64_t digit = 0; digit < factor.size; ++digit)
      self(self, factors.drop_front(), factor.isChannel ? channel * factor.size + digit : channel,
           pixel + digit * factor.stride);
  };
  walk(walk, view.factors, 0, view.firstPixel);
}

} // namespace dlac::nvdla::backend
