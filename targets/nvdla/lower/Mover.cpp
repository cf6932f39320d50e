// The Mover's operations on tensors.
#include "targets/nvdla/lower/Mover.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// The longest run with which the indices start.
Run leadingRun(ArrayRef<int64_t> indices) {
  auto runWith = [&](int64_t repeat) {
    const auto size = int64_t(indices.size());
    Run run{indices[0], 1, repeat < size ? indices[repeat] - indices[0] : 0, repeat};
    auto continues = [&](int64_t index) { return index == run.start + run.count * run.step; };
    while (run.size() + repeat <= size &&
           llvm::all_of(indices.slice(run.size(), repeat), continues))
      ++run.count;
    return run;
  };
  const auto equal = indices.take_while([&](int64_t index) { return index == indices[0]; });
  const Run repeated = runWith(int64_t(equal.size()));
  // A lone index ahead of a repeated one would otherwise put the repeats out of step.
  const bool robsNext = repeated.size() == 2 && indices.size() > 2 && indices[2] == indices[1];
  return robsNext ? Run{indices[0]} : repeated;
}

/// How many runs the indices are, or `most` if that is fewer.
size_t countRuns(ArrayRef<int64_t> indices, size_t most) {
  size_t count = 0;
  for (; !indices.empty() && count < most; ++count)
    indices = indices.drop_front(leadingRun(indices).size());
  return count;
}

/// Of the whole periods, every first index, then every second, and so on.
Ints byPhase(ArrayRef<int64_t> indices, int64_t period) {
  Ints reordered;
  for (const int64_t position : offsetsOf({period, int64_t(indices.size()) / period}, {1, period}))
    reordered.push_back(indices[position]);
  return reordered;
}

/// The indices of a resize by p / q are p evenly spaced runs that take turns, and any other ratio
/// is near such a one for long stretches. Gives that p if it saves most of many runs, or else 1.
int64_t periodOf(ArrayRef<int64_t> indices) {
  constexpr size_t kFewRuns = 32, kMostSearched = 1 << 16;
  constexpr int64_t kLongestPeriod = 128;
  size_t fewest = indices.size() > kMostSearched ? 0 : countRuns(indices, SIZE_MAX);
  if (fewest <= kFewRuns)
    return 1;
  fewest /= 2;
  int64_t best = 1;
  for (int64_t period = 2; period <= std::min(kLongestPeriod, int64_t(fewest)); ++period)
    if (const size_t runs = countRuns(byPhase(indices, period), fewest) +
                            countRuns(indices.take_back(indices.size() % period), fewest);
        runs < fewest)
      std::tie(best, fewest) = std::pair(period, runs);
  return best;
}

Ints withSize(Ints shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

} // namespace

Operand Mover::transpose(const Operand &x, ArrayRef<int64_t> permutation) {
  std::optional<View> view = transposed(x.view, x.shape, permutation);
  Ints shape;
  for (int64_t axis : permutation)
    shape.push_back(x.shape[axis]);
  return {view ? *view : *transposed(flattened(x.view), x.shape, permutation), shape};
}

Operand Mover::expand(const Operand &x, Ints shape) {
  std::optional<View> view = expanded(x.view, x.shape, shape);
  return {view ? *view : *expanded(flattened(x.view), x.shape, shape), shape};
}

Operand Mover::slice(const Operand &x, int64_t axis, Run run) {
  if (run.start == 0 && run.step == 1 && run.repeat == 1 && run.count == x.shape[axis])
    return x;
  std::optional<View> view = sliced(x.view, x.shape, axis, run);
  return {view ? *view : *sliced(flattened(x.view), x.shape, axis, run),
          withSize(x.shape, axis, run.size())};
}

Operand Mover::gather(const Operand &x, int64_t axis, ArrayRef<int64_t> indices) {
  if (isChannelAxis(x.view, x.shape, axis)) {
    // Any choice of channels is a view.
    Operand result = slice(x, axis, {.repeat = int64_t(indices.size())});
    for (size_t i = 0; i < indices.size(); ++i)
      result.view.lanes[i] = x.view.lanes[indices[i]];
    return result;
  }
  const Operand source =
      sliced(x.view, x.shape, axis, {}) ? x : Operand{flattened(x.view), x.shape};
  if (const int64_t period = periodOf(indices); period > 1)
    return gatherByPhase(source, axis, indices, period);
  std::vector<Operand> parts;
  while (!indices.empty()) {
    requireRoomFor(parts.size());
    const Run run = leadingRun(indices);
    parts.push_back(slice(source, axis, run));
    indices = indices.drop_front(run.size());
  }
  return concat(parts, axis);
}

Operand Mover::gatherByPhase(const Operand &x, int64_t axis, ArrayRef<int64_t> indices,
                             int64_t period) {
  const Operand phases = gather(x, axis, byPhase(indices, period));
  const int64_t outer = product(ArrayRef<int64_t>(x.shape).take_front(axis)),
                inner = product(ArrayRef<int64_t>(x.shape).drop_front(axis + 1));
  Operand y =
      transpose(phases.reshaped({outer, period, phases.shape[axis] / period, inner}), {0, 2, 1, 3})
          .reshaped(phases.shape);
  y = settle(y, layoutOf(y.shape, channelAxisOf(y.view, y.shape)));
  const ArrayRef<int64_t> rest = indices.drop_front(y.shape[axis]);
  return rest.empty() ? y : concat({y, gather(x, axis, rest)}, axis);
}

/// Each part starts at an atom, so that it can be written in place. The idle lanes in between cost
/// a convolution nothing but zero weights.
Operand Mover::concatChannels(ArrayRef<Operand> parts, int64_t axis, Ints shape) {
  const Layout layout = layoutOf(shape, axis);
  std::vector<std::pair<Box, int64_t>> slots;
  Lanes lanes;
  int64_t end = 0;
  for (const Operand &part : parts) {
    const Placed placed = placeCompactly(part.view, layoutOf(part.shape, axis));
    const int64_t first = roundUp(end, network_.hardware.atomLanes());
    for (int32_t lane : placed.lanes)
      lanes.push_back(int32_t(first + lane));
    slots.emplace_back(placed.box, first);
    end = first + placed.box.channels.size;
  }
  const Box whole = network_.addFeature(end, layout.height, layout.width).whole();
  for (const auto &[box, first] : slots)
    addCopy(box, whole.channelSlice({first, box.channels.size}));
  return operandOf({whole, std::move(lanes)}, layout, std::move(shape));
}

Operand Mover::concat(ArrayRef<Operand> parts, int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  Ints shape = withSize(parts[0].shape, axis, 0);
  for (const Operand &part : parts)
    shape[axis] += part.shape[axis];
  const Operand &leader = *std::ranges::min_element(parts, {}, &Operand::isConstant);
  const int64_t channelAxis = channelAxisOf(leader.view, leader.shape);
  if (axis == channelAxis)
    return concatChannels(parts, axis, shape);

  // The parts are ranges of columns, or else ranges of rows with their axis outermost.
  Ints order = axesExcept(leader.rank(), channelAxis);
  const bool byColumns = order.back() == axis;
  if (!byColumns)
    std::stable_partition(order.begin(), order.end(), [&](int64_t other) { return other == axis; });
  const Placed first = placeCompactly(leader.view, layoutOf(leader.shape, channelAxis, order));
  const Layout layout = layoutOf(shape, channelAxis, order);
  const Box whole =
      network_.addFeature(first.box.channels.size, layout.height, layout.width).whole();
  int64_t next = 0;
  for (const Operand &part : parts) {
    const Layout partLayout = layoutOf(part.shape, channelAxis, order);
    Box slot = whole;
    Span &span = byColumns ? slot.columns : slot.rows;
    span = {next, byColumns ? partLayout.width : partLayout.height};
    next = span.end();
    const Placed placed =
        &part == &leader ? first : placeInLanes(part.view, partLayout, first.lanes);
    addCopy(placed.box, slot);
  }
  return operandOf({whole, first.lanes}, layout, std::move(shape));
}

Operand Mover::pad(const Operand &x, int64_t axis, int64_t before, int64_t after, double value) {
  std::vector<Operand> parts;
  if (before > 0)
    parts.push_back(filled(withSize(x.shape, axis, before), value));
  parts.push_back(x);
  if (after > 0)
    parts.push_back(filled(withSize(x.shape, axis, after), value));
  return concat(parts, axis);
}

} // namespace dlac::nvdla::backend
