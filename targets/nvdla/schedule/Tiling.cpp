#include "targets/nvdla/schedule/Tiling.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <numeric>

namespace dlac::nvdla::backend {
namespace {

/// Spans of outputs whose inputs start at multiples of `alignment`, if there are such.
std::vector<Span> alignedSpans(const WindowAxis &head, const WindowAxis &pool, int64_t most,
                               int64_t alignment) {
  const int64_t step = head.stride * pool.stride, pad = head.pad + pool.pad * head.stride;
  const int64_t unit = alignment / std::gcd(alignment, step);
  // The first span is so much shorter.
  int64_t lead = unit - 1;
  while (lead > 0 && (lead * step + pad) % alignment != 0)
    --lead;
  std::vector<Span> spans = evenSpans(pool.outputs + lead, roundUp(most, unit), unit);
  for (Span &span : spans)
    span.begin -= lead;
  spans.front() = {0, spans.front().end()};
  return spans;
}

std::vector<AxisTile> tileAxis(const Layer &layer, const ConvPlan &plan, WindowAxis Window2d::*axis,
                               Span part) {
  const bool isRows = axis == &Window2d::rows;
  const auto *conv = layer.as<Convolution>();
  const Window2d *window2d = conv            ? &conv->window2d
                             : layer.pooling ? &layer.pooling->window2d
                                             : nullptr;
  const int64_t images = isRows && window2d ? window2d->images : 1;
  const int64_t inputs = (isRows ? layer.input.rows : layer.input.columns).size / images;
  const WindowAxis head = conv ? conv->window2d.*axis : WindowAxis{inputs};
  const WindowAxis pool = layer.pooling ? layer.pooling->window2d.*axis : WindowAxis{head.outputs};
  const bool isWinograd = plan.mode == ConvPlan::Mode::Winograd;
  const int64_t unit = isWinograd ? kWinogradBlock : 1;

  std::vector<AxisTile> tiles;
  const bool isAligned = !isRows && plan.columnAlignment > 1 && plan.columns < pool.outputs;
  for (int64_t image = part.begin / pool.outputs; image * pool.outputs < part.end(); ++image) {
    const Span own =
        intersection({part.begin - image * pool.outputs, part.size}, {0, pool.outputs});
    for (Span output :
         isAligned ? alignedSpans(head, pool, plan.columns, plan.columnAlignment)
                   : evenSpans(roundUp(own.size, unit), isRows ? plan.rows : plan.columns, unit)) {
      output.begin += own.begin;
      const ReceptiveField middle = pool.receptiveField(output, roundUp(head.outputs, unit));
      AxisTile &tile =
          tiles.emplace_back(AxisTile{head.receptiveField(middle.input, inputs), middle, output});
      if (isWinograd)
        tile.head.padAfter += middle.input.size + kWinogradBlock - tile.head.paddedSize();
      if (isRows && plan.skipsRows)
        tile.head.input.size = middle.input.size;
      tile.head.input.begin += image * inputs;
      tile.middle.input.begin += image * head.outputs;
      tile.output.begin += image * pool.outputs;
    }
    if (image == 0 && images > 1 && int64_t(tiles.size()) * images > budget::kOperations)
      refuseOperations(layer);
  }
  return tiles;
}

} // namespace

void refuseOperations(const Layer &layer) {
  refuseOverBudget(layer.name, budget::kOperations, "hardware operations for the model");
}

std::vector<AxisTile> tileRows(const Layer &layer, const ConvPlan &plan) {
  return tileRows(layer, plan, {0, layer.output.rows.size});
}

std::vector<AxisTile> tileRows(const Layer &layer, const ConvPlan &plan, Span rows) {
  return tileAxis(layer, plan, &Window2d::rows, rows);
}

std::vector<AxisTile> tileColumns(const Layer &layer, const ConvPlan &plan) {
  return tileAxis(layer, plan, &Window2d::columns, {0, layer.output.columns.size});
}

int64_t mostPooledColumns(const Layer &layer) {
  if (!layer.pooling)
    return limit::kCubeSize;
  // The line buffer is shared among the output rows that are under way at once.
  constexpr int64_t kLineBufferColumns = 128;
  const WindowAxis &rows = layer.pooling->window2d.rows;
  return kLineBufferColumns / int64_t(std::bit_ceil(uint64_t(ceilDiv(rows.kernel, rows.stride))));
}

ConvPlan streamTiles(const Layer &layer) {
  const WindowAxis rows = layer.pooling ? layer.pooling->window2d.rows : WindowAxis();
  return {.kernels = limit::kCubeSize,
          .rows = (limit::kCubeSize - rows.kernel) / rows.stride + 1,
          .columns = mostPooledColumns(layer)};
}

bool hasStridedPixels(const Box &box) {
  return box.feature->height * box.feature->width > 1;
}

bool needsSingleAtoms(const Layer &layer, const AxisTile &rows, const AxisTile &columns) {
  if (rows.output.size * columns.output.size == 1 && hasStridedPixels(layer.output))
    return true;
  auto readsStrided = [](const SdpStep &step) {
    return step.isPerElement() && hasStridedPixels(step.tensor);
  };
  return rows.middle.input.size * columns.middle.input.size == 1 &&
         ((!layer.as<Convolution>() && hasStridedPixels(layer.input)) ||
          llvm::any_of(layer.steps, readsStrided));
}

} // namespace dlac::nvdla::backend
