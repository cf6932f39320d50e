#include "targets/nvdla/schedule/sram/Stripes.h"

#include "targets/nvdla/schedule/Tiling.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// The rows of the input that these rows of a window's output read.
Span rowsBehind(const Window2d &window, int64_t stackedInputs, Span outputs) {
  const int64_t inputs = stackedInputs / window.images;
  auto fieldOf = [&](int64_t row) {
    Span field = window.rows.receptiveField({row % window.rows.outputs, 1}, inputs).input;
    field.begin += row / window.rows.outputs * inputs;
    return field;
  };
  const int64_t begin = fieldOf(outputs.begin).begin;
  return {begin, fieldOf(outputs.end() - 1).end() - begin};
}

Box rowsInOwner(const Box &box, Span rows) {
  return inOwner(box.slice({0, box.channels.size}, rows, {0, box.columns.size}));
}

/// What these rows of a layer's output read, in its owners.
SmallVector<Box, 3> boxesRead(const Layer &layer, Span rows) {
  if (rows.size == 0 || layer.as<InPlace>())
    return {};
  const auto *conv = layer.as<Convolution>();
  const int64_t middleRows =
      conv ? conv->window2d.images * conv->window2d.rows.outputs : layer.input.rows.size;
  const Span middle = layer.pooling ? rowsBehind(layer.pooling->window2d, middleRows, rows) : rows;
  SmallVector<Box, 3> boxes{rowsInOwner(
      layer.input, conv ? rowsBehind(conv->window2d, layer.input.rows.size, middle) : middle)};
  for (const SdpStep &step : layer.steps)
    if (step.tensor)
      boxes.push_back(step.tensorIsPerLane ? inOwner(step.tensor)
                                           : rowsInOwner(step.tensor, middle));
  return boxes;
}

/// From the first row that is still to be written or read, to the last one that has been written.
void findLiveRows(ArrayRef<Layer> layers, Stripe &stripe) {
  llvm::DenseMap<Feature *, int64_t> begins;
  auto keep = [&](const Box &box) {
    int64_t &begin = begins.try_emplace(box.feature, box.rows.begin).first->second;
    begin = std::min(begin, box.rows.begin);
  };
  for (auto [layer, rows] : llvm::zip(layers, stripe.rows)) {
    const Span left{rows.begin, layer.output.rows.size - rows.begin};
    llvm::for_each(boxesRead(layer, left), keep);
    if (layer.as<InPlace>())
      continue;
    const Box unwritten = rowsInOwner(layer.output, left);
    if (left.size > 0)
      keep(unwritten);
    Span &written = stripe.liveRows[unwritten.feature];
    if (rows.end() > 0)
      written.size = std::max(written.size, unwritten.rows.begin + rows.size);
  }
  for (auto &[owner, rows] : stripe.liveRows) {
    const auto begin = begins.find(owner);
    rows = begin == begins.end() ? Span() : intersection(rows, {begin->second, rows.size});
  }
}

bool hasTileOfOnePixel(const Layer &layer, Span rows) {
  auto sizesOfOne = [](ArrayRef<AxisTile> tiles) {
    int found = 0;
    for (const AxisTile &tile : tiles)
      found |= int(tile.head.input.size == 1) | int(tile.middle.input.size == 1) << 1 |
               int(tile.output.size == 1) << 2;
    return found;
  };
  const ConvPlan &plan = layer.as<Convolution>()->plan;
  const int narrow = sizesOfOne(tileColumns(layer, plan));
  return narrow != 0 && (narrow & sizesOfOne(tileRows(layer, plan, rows))) != 0;
}

} // namespace

bool canRunInStripes(const Layer &layer) {
  // The rows of a reshaped feature are not those of its owner.
  const auto isReshaped = [](const Box &box) { return inLayout(box).feature->isReshaped(); };
  if (isReshaped(layer.output) || llvm::any_of(layer.reads(), isReshaped))
    return false;
  if (const auto *conv = layer.as<Convolution>())
    return conv->plan.mode != ConvPlan::Mode::Winograd && !conv->computedWeights;
  return layer.as<Stream>() || layer.as<ResponseNorm>() || layer.as<Conversion>() ||
         layer.as<InPlace>();
}

std::vector<Stripe> divideIntoStripes(ArrayRef<Layer> layers, int64_t count) {
  std::vector<Stripe> stripes(count, {std::vector<Span>(layers.size())});
  for (int64_t turn = 0; turn < count; ++turn) {
    llvm::DenseMap<const Feature *, int64_t> neededRows;
    for (size_t i = layers.size(); i-- > 0;) {
      const Box output = inOwner(layers[i].output);
      const int64_t done = turn > 0 ? stripes[turn - 1].rows[i].end() : 0;
      const int64_t end = std::max({done, ceilDiv(output.rows.size * (turn + 1), count),
                                    neededRows.lookup(output.feature) - output.rows.begin});
      stripes[turn].rows[i] = {done, std::min(end, output.rows.size) - done};
      for (const Box &box : boxesRead(layers[i], stripes[turn].rows[i]))
        neededRows[box.feature] = std::max(neededRows.lookup(box.feature), box.rows.end());
    }
    findLiveRows(layers, stripes[turn]);
  }
  return stripes;
}

bool hasTileOfOnePixel(ArrayRef<Layer> layers, ArrayRef<Stripe> stripes) {
  for (const Stripe &stripe : stripes)
    for (auto [layer, rows] : llvm::zip(layers, stripe.rows))
      if (layer.as<Convolution>() && rows.size > 0 && rows.size < layer.output.rows.size &&
          hasTileOfOnePixel(layer, rows))
        return true;
  return false;
}

} // namespace dlac::nvdla::backend
