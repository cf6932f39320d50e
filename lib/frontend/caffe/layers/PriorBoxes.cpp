#include "frontend/caffe/layers/PriorBoxes.h"

#include "frontend/caffe/graph/DataLayers.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::importer::caffe {
namespace {

constexpr int64_t kMostPriors = 1 << 22;
constexpr size_t kMostSizes = 256;

/// A width and a height.
using Extent = std::array<double, 2>;

std::vector<double> positiveList(const LayerImport &n, StringRef field) {
  const std::vector<double> list = n.numbers(field);
  if (list.size() > kMostSizes || !llvm::all_of(list, [](double number) { return number > 0; }))
    refuse("its '", field, "' must be at most ", kMostSizes, " positive numbers");
  return list;
}

/// Without 1, and each once.
std::vector<double> aspectRatios(const LayerImport &n) {
  std::vector<double> ratios{1};
  for (const double ratio : positiveList(n, "aspect_ratio")) {
    if (llvm::any_of(ratios, [&](double known) { return std::abs(ratio - known) < 1e-6; }))
      continue;
    ratios.push_back(ratio);
    if (n.flag("flip"))
      ratios.push_back(1 / ratio);
  }
  ratios.erase(ratios.begin());
  return ratios;
}

/// Of the boxes around one cell, in pixels.
std::vector<Extent> boxExtents(const LayerImport &n) {
  const std::vector<double> least = positiveList(n, "min_size"), most = positiveList(n, "max_size");
  if (least.empty() || (!most.empty() && !std::ranges::equal(least, most, std::less())))
    refuse("it needs a min_size, and either no max_size or a larger one for each");
  const std::vector<double> ratios = aspectRatios(n);
  std::vector<Extent> extents;
  for (size_t index = 0; index < least.size(); ++index) {
    // SSD keeps the sizes in integers.
    const double side = std::trunc(least[index]);
    extents.push_back({side, side});
    if (!most.empty())
      extents.emplace_back().fill(std::sqrt(side * std::trunc(most[index])));
    for (const double ratio : ratios)
      extents.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
  }
  return extents;
}

/// From `both`, or from `stem`_w and `stem`_h.
std::optional<Extent> givenExtent(const LayerImport &n, StringRef both, StringRef stem) {
  const std::string width = text(stem, "_w"), height = text(stem, "_h");
  const bool hasEach = n.has(width) || n.has(height);
  if (!hasEach && !n.has(both))
    return {};
  const Extent extent{n.number(hasEach ? width : both), n.number(hasEach ? height : both)};
  if ((hasEach && n.has(both)) || !(extent[0] > 0 && extent[1] > 0))
    refuse("it needs a positive '", both, "', or else '", height, "' and '", width, "'");
  return extent;
}

Extent extentOf(const Value *image) {
  return {double(image->size(3)), double(image->size(2))};
}

} // namespace

Tops priorBoxes(LayerImport &n) {
  const std::vector<Extent> extents = boxExtents(n);
  const int64_t columns = n.image()->size(3), cells = columns * n.image()->size(2);
  const int64_t count = cells * int64_t(extents.size());
  if (count > kMostPriors)
    refuse("it has ", count, " boxes, past the limit of ", kMostPriors);
  const std::optional<Extent> givenImage = givenExtent(n, "img_size", "img");
  const Extent image = givenImage ? *givenImage : extentOf(n.image(1)), grid = extentOf(n.image());
  const Extent step =
      givenExtent(n, "step", "step").value_or(Extent{image[0] / grid[0], image[1] / grid[1]});
  const std::vector<double> variances =
      n.has("variance") ? positiveList(n, "variance") : std::vector{0.1};
  const double offset = n.number("offset");
  const bool clips = n.flag("clip");

  Tensor priors(ElementType::F32, {1, 2, 4 * count});
  const MutableArrayRef<float> numbers = priors.mutableData<float>();
  for (int64_t index = 0; index < 4 * count; ++index) {
    const int64_t box = index / 4, cell = box / int64_t(extents.size()), axis = index % 2;
    const int64_t position = axis == 0 ? cell % columns : cell / columns;
    const double half = extents[box % extents.size()][axis] / (index % 4 < 2 ? -2 : 2);
    const double corner = ((double(position) + offset) * step[axis] + half) / image[axis];
    numbers[index] = float(clips ? std::clamp(corner, 0.0, 1.0) : corner);
    numbers[4 * count + index] = float(entryFor(variances, index % 4, 4, "variance"));
  }
  return n.constant(std::move(priors));
}

} // namespace dlac::importer::caffe
