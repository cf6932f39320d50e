// The Mover's way from any view to any layout.
#include "targets/nvdla/lower/Mover.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

bool hasDuplicates(Lanes lanes) {
  llvm::sort(lanes);
  return std::adjacent_find(lanes.begin(), lanes.end()) != lanes.end();
}

int64_t laneCount(const Lanes &lanes) {
  return std::ranges::max(lanes) + 1;
}

/// The atoms of a feature that hold these lanes.
Placed trimmed(Feature &feature, Lanes lanes, int64_t atomLanes) {
  const auto first = int32_t(std::ranges::min(lanes) / atomLanes * atomLanes);
  for (int32_t &lane : lanes)
    lane -= first;
  return {feature.whole().channelSlice({first, laneCount(lanes)}), std::move(lanes)};
}

/// A lane of the output is this lane and this column of the input.
struct TapChoice {
  int32_t to = 0, from = 0;
  int64_t tap = 0;
};

/// A convolution over whole rows. The choices are in the order of their lanes, from an atom on.
Layer selectingTaps(const Box &input, const Box &output, int64_t atomLanes,
                    ArrayRef<TapChoice> choices) {
  const int64_t taps = input.columns.size;
  const auto [least, most] = std::ranges::minmax(choices, {}, &TapChoice::from);
  const int64_t firstLane = least.from / atomLanes * atomLanes, firstKernel = choices.front().to;
  // A kernel's one weight is at the tap that its offset brings to the middle of the values.
  Filter filter{.values = Tensor(ElementType::F32, {2 * taps - 1}), .onlySelects = true};
  filter.values.setNumber(taps - 1, 1);
  filter.taps.resize(taps);
  std::iota(filter.taps.begin(), filter.taps.end(), 0);
  filter.lanes.resize(most.from + 1 - firstLane);
  filter.kernels.resize(choices.back().to + 1 - firstKernel);
  for (const auto &[to, from, tap] : choices) {
    filter.kernels[to - firstKernel] = {taps - 1 - tap, from};
    filter.lanes[from - firstLane].group = from;
  }
  return {.input = input.channelSlice({firstLane, int64_t(filter.lanes.size())}),
          .output = output.channelSlice({firstKernel, filter.kernelCount()}),
          .head = Convolution{filter, {{input.rows.size}, {.kernel = taps}}}};
}

bool fillsFeature(const View &view) {
  Factors pixels = simplified(view.factors);
  llvm::erase_if(pixels, [](const Factor &factor) { return factor.isChannel; });
  llvm::sort(pixels, [](const Factor &a, const Factor &b) { return a.stride < b.stride; });
  int64_t count = 1;
  for (const Factor &factor : pixels)
    if (factor.stride != std::exchange(count, count * factor.size))
      return false;
  return count == view.feature->height * view.feature->width;
}

} // namespace

/// The factors of a view beside those of a layout. Those that are channels in both are "kept".
/// Channels that become pixels are "spread", and pixels that become channels are "stacked": both
/// travel as whole surfaces, each with the kept channels in its lanes.
struct Mover::Matching {
  enum class Kind { Kept, Spread, Stacked, Pixel };

  Factors from, to;
  int64_t firstPixel = 0;

  Kind kind(size_t i) const {
    if (to[i].isChannel)
      return from[i].isChannel || from[i].isBroadcast() ? Kind::Kept : Kind::Stacked;
    return from[i].isChannel ? Kind::Spread : Kind::Pixel;
  }

  /// The product of the sizes of this kind from position `first` on.
  int64_t count(Kind wanted, size_t first = 0) const {
    int64_t product = 1;
    for (size_t i = first; i < from.size(); ++i)
      product *= kind(i) == wanted ? from[i].size : 1;
    return product;
  }

  /// The view's channel for each index over the factors of this kind.
  Ints sourceChannels(Kind wanted) const {
    Ints sizes, steps;
    for (size_t i = from.size(), step = 1; i-- > 0; step *= from[i].isChannel ? from[i].size : 1)
      if (kind(i) == wanted) {
        sizes.insert(sizes.begin(), from[i].size);
        steps.insert(steps.begin(), from[i].isChannel ? int64_t(step) : 0);
      }
    return offsetsOf(sizes, steps);
  }

  /// The index over the factors of this kind for each of the layout's channels.
  Ints indicesByChannel(Kind wanted) const {
    Ints sizes, steps;
    for (size_t i = 0; i < to.size(); ++i)
      if (to[i].isChannel) {
        sizes.push_back(to[i].size);
        steps.push_back(kind(i) == wanted ? count(wanted, i + 1) : 0);
      }
    return offsetsOf(sizes, steps);
  }

  /// Whether the layout's rows and columns are a box of the feature's own.
  bool isWindow(const Feature &feature, const Layout &layout) const {
    // The engines take a single pixel only if its atoms lie together.
    if (layout.height * layout.width == 1 && feature.height * feature.width > 1)
      return false;
    for (size_t i = 0; i < to.size(); ++i) {
      const int64_t stride = to[i].stride;
      const bool inRow = stride * to[i].size <= layout.width || layout.width == feature.width;
      const bool matches = inRow ? from[i].stride == stride
                                 : stride % layout.width == 0 &&
                                       from[i].stride == stride / layout.width * feature.width;
      if (kind(i) != Kind::Kept && (kind(i) != Kind::Pixel || !matches))
        return false;
    }
    return firstPixel % feature.width + layout.width <= feature.width;
  }
};

bool Operand::isConstant() const {
  return view.feature->role == Role::Constant;
}

Layout Operand::ownLayout() const {
  if (!isConstant() && fillsFeature(view))
    return {view.factors, view.feature->height, view.feature->width};
  return layoutOf(shape, channelAxisOf(view, shape));
}

Operand operandOf(const Placed &whole, const Layout &layout, Ints shape) {
  assert(whole.box.isWhole());
  return {{whole.box.feature, simplified(layout.factors), whole.lanes}, std::move(shape)};
}

void Mover::setLayerName(std::string name) {
  network_.currentName = std::move(name);
  firstLayerOfNode_ = network_.layers.size();
}

void Mover::requireRoomFor(size_t layers) const {
  if (network_.layers.size() - firstLayerOfNode_ + layers > budget::kLayersPerNode)
    refuseOverBudget(network_.currentName, budget::kLayersPerNode, "layers for one node");
}

void Mover::add(Layer layer) {
  requireRoomFor(1);
  layer.name = network_.currentName;
  network_.layers.push_back(std::move(layer));
}

Placed Mover::select(const Placed &from, const Lanes &to) {
  if (from.lanes == to)
    return from;
  const int64_t height = from.box.rows.size, width = from.box.columns.size;
  const Box output = network_.addFeature(laneCount(to), height, width).whole();
  add({.input = from.box,
       .output = output,
       .head = Convolution{Filter::selecting(from.lanes, to), {{height}, {width}}}});
  return {output, to};
}

Placed Mover::compacted(const Placed &placed) {
  const auto count = int64_t(placed.lanes.size());
  const Hardware &hardware = network_.hardware;
  if (2 * hardware.surfaces(placed.box.channels.size) <= 3 * hardware.surfaces(count))
    return placed;
  return select(placed, identityLanes(count));
}

Placed Mover::rearrange(const Placed &source, const Matching &matching, const Layout &layout) {
  using Kind = Matching::Kind;
  const int64_t keptCount = matching.count(Kind::Kept);
  const Lanes kept(source.lanes.begin(), source.lanes.begin() + keptCount);
  const int64_t surfaces = network_.hardware.surfaces(laneCount(kept));

  Rearrangement moves{.firstPixel = matching.firstPixel, .loops = {{surfaces, {1, 0}, {1, 0}}}};
  for (size_t i = 0; i < matching.from.size(); ++i) {
    const Kind kind = matching.kind(i);
    const int64_t step = surfaces * matching.count(kind, i + 1);
    if (kind != Kind::Kept)
      moves.loops.push_back({matching.from[i].size,
                             {kind == Kind::Spread ? step : 0, matching.from[i].stride},
                             {kind == Kind::Stacked ? step : 0, matching.to[i].stride}});
  }

  Lanes lanes;
  for (auto [stacked, channel] :
       llvm::zip(matching.indicesByChannel(Kind::Stacked), matching.indicesByChannel(Kind::Kept)))
    lanes.push_back(int32_t(stacked * surfaces * network_.hardware.atomLanes() + kept[channel]));
  Feature &result = network_.addFeature(laneCount(lanes), layout.height, layout.width);
  result.needsDenseRows = source.box.feature->needsDenseRows = true;
  add({.input = source.box, .output = result.whole(), .head = std::move(moves)});
  const Placed placed{result.whole(), std::move(lanes)};
  return matching.count(Kind::Stacked) > 1 ? compacted(placed) : placed;
}

/// A channel that becomes pixels takes a whole atom on its way. Where pixels become channels too, a
/// convolution over a few of those can fill that atom, one lane from each tap.
std::optional<View> Mover::withPixelsInLanes(const View &view, Matching matching) {
  using Kind = Matching::Kind;
  // For fewer, fetching the weights takes longer than moving the idle lanes.
  constexpr int64_t kLeastPixels = 256;
  const int64_t atomLanes = network_.hardware.atomLanes();
  const int64_t pixels = matching.count(Kind::Stacked) * matching.count(Kind::Pixel);
  Factors &from = matching.from, &to = matching.to;
  size_t inner = 0;
  int64_t taps = 1;
  for (size_t i = 0; i < from.size(); ++i)
    if (const int64_t most = atomLanes / matching.count(Kind::Kept);
        most > 1 && matching.kind(i) == Kind::Stacked && largestDivisor(from[i].size, most) >= taps)
      std::tie(inner, taps) = std::pair(i + 1, largestDivisor(from[i].size, most));
  if (taps < 4 || pixels < kLeastPixels || matching.count(Kind::Spread) == 1 ||
      llvm::any_of(from, std::mem_fn(&Factor::isBroadcast)))
    return std::nullopt;

  for (Factors *factors : {&from, &to}) {
    (*factors)[inner - 1].size /= taps;
    factors->insert(factors->begin() + inner, Factor::channel(taps));
  }
  // In the layout's order, so that the copy that follows has long lines.
  std::vector<size_t> order(from.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return std::pair(to[i].isChannel, to[i].stride); });
  int64_t stride = 1;
  for (const size_t i : order)
    if (!from[i].isChannel)
      from[i].stride = std::exchange(stride, stride * from[i].size);
  Layout inRows{from, pixels / taps, taps};
  for (Factor &factor : inRows.factors)
    factor.stride *= taps;
  inRows.factors[inner] = Factor::pixel(taps, 1);
  const Placed input = place(view, inRows);

  const Ints kept = matching.sourceChannels(Kind::Kept),
             spread = matching.sourceChannels(Kind::Spread);
  const int64_t below = Layout{{from.begin() + inner + 1, from.end()}}.channels();
  Lanes lanes(kept.size() * spread.size());
  std::vector<TapChoice> choices;
  for (size_t s = 0; s < spread.size(); ++s)
    for (size_t k = 0; k < kept.size(); ++k) {
      const int64_t channel = spread[s] + kept[k];
      lanes[channel] = int32_t(s * atomLanes + k);
      choices.push_back({lanes[channel],
                         input.lanes[channel / below / taps * below + channel % below],
                         channel / below % taps});
    }
  Feature &output = network_.addFeature(laneCount(lanes), inRows.height, 1);
  output.quantParams = view.feature->quantParams;
  // A layer for each atom of channels, since those have the same few weights.
  for (size_t first = 0; first < choices.size(); first += atomLanes * kept.size())
    add(selectingTaps(input.box, output.whole(), atomLanes,
                      ArrayRef(choices).drop_front(first).take_front(atomLanes * kept.size())));
  return View{&output, simplified(from), std::move(lanes)};
}

Placed Mover::place(const View &view, const Layout &layout) {
  using Kind = Matching::Kind;
  if (view.feature->role == Role::Constant)
    return placeConstant(view, layout, identityLanes(layout.channels()));
  Matching matching{view.factors, layout.factors, view.firstPixel};
  if (!refineTogether(matching.from, matching.to))
    return place(flattened(view), layout);
  if (const std::optional<View> filled = withPixelsInLanes(view, matching))
    return place(*filled, layout);

  const int64_t atomLanes = network_.hardware.atomLanes();
  const Ints kept = matching.sourceChannels(Kind::Kept);
  const Ints spread = matching.sourceChannels(Kind::Spread);
  Lanes present, separated;
  for (size_t s = 0; s < spread.size(); ++s)
    for (size_t k = 0; k < kept.size(); ++k) {
      present.push_back(view.lanes[spread[s] + kept[k]]);
      separated.push_back(int32_t(s * roundUp(int64_t(kept.size()), atomLanes) + k));
    }
  Placed source = trimmed(*view.feature, std::move(present), atomLanes);
  if (spread.size() > 1 || hasDuplicates(source.lanes))
    source = select(source, separated);

  const Feature &feature = *source.box.feature;
  if (!matching.isWindow(feature, layout))
    return rearrange(source, matching, layout);
  source.box.rows = {view.firstPixel / feature.width, layout.height};
  source.box.columns = {view.firstPixel % feature.width, layout.width};
  return source;
}

Placed Mover::placeCompactly(const View &view, const Layout &layout) {
  return compacted(place(view, layout));
}

Placed Mover::placeInLanes(const View &view, const Layout &layout, const Lanes &lanes) {
  if (view.feature->role == Role::Constant)
    return placeConstant(view, layout, lanes);
  return select(place(view, layout), lanes);
}

Box Mover::whole(const Box &box) {
  if (box.isWhole())
    return box;
  const Box copy = network_.addLike(box);
  addCopy(box, copy);
  return copy;
}

Operand Mover::settle(const Operand &x, const Layout &layout) {
  const Placed placed = place(x.view, layout);
  return operandOf({whole(placed.box), placed.lanes}, layout, x.shape);
}

View Mover::flattened(const View &view) {
  int64_t count = 1;
  for (const Factor &factor : view.factors)
    count *= factor.size;
  return settle({view}, layoutOf({count}, kNoAxis)).view;
}

} // namespace dlac::nvdla::backend
