#include "targets/nvdla/schedule/overlap/Handover.h"

#include "targets/nvdla/schedule/Schedule.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool intersect(const Box &a, const Box &b) {
  const auto meet = [](Span x, Span y) { return x.begin < y.end() && y.begin < x.end(); };
  return a.feature == b.feature && meet(a.channels, b.channels) && meet(a.rows, b.rows) &&
         meet(a.columns, b.columns);
}

ConvEnd endOf(const Tile &tile, const Settings &settings) {
  const Layer &layer = *tile.layer;
  const Convolution &conv = *layer.as<Convolution>();
  const Hardware hardware = hardwareOf(layer, settings.hardware);
  const ChunkSize size =
      largestChunk(layer, Connectivity(conv.filter), tile.channels, conv.plan.mode, hardware);
  return {layer,
          conv.plan,
          tile.buffer.lanes,
          {1, tile.channels, tile.rows, tile.columns, tile.buffer.reusesWeights},
          CostModel(layer, hardware, true),
          size,
          weightBytes(conv, conv.plan, size, hardware)};
}

} // namespace

ConvEnd::ConvEnd(const Layer &layer, const ConvPlan &plan, Span lanes, const ConvTiles &tile,
                 const CostModel &cost, const ChunkSize &largest, const WeightBytes &weights)
    : input(layer.input.slice(lanes, tile.rows.head.input, tile.columns.head.input)),
      output(inOwner(layer.output.slice(tile.kernels, tile.rows.output, tile.columns.output))),
      dataBanks(plan.dataBanks), weightBanks(plan.weightBanks),
      holdsPlainInput(plan.mode == ConvPlan::Mode::Direct && !plan.skipsRows),
      times(cost.convolutionTimes(plan, largest, weights, tile)) {
  const Window2d &window = layer.as<Convolution>()->window2d;
  const ReceptiveField &rows = tile.rows.head, &columns = tile.columns.head;
  settingsToKeep = {window.rows.kernel,    window.rows.stride,
                    window.rows.dilation,  rows.padBefore,
                    rows.padAfter,         window.columns.kernel,
                    window.columns.stride, window.columns.dilation,
                    columns.padBefore,     columns.padAfter,
                    plan.compressed,       layer.as<Convolution>()->prefetch.has_value()};
  if (plan.skipsRows)
    input.rows.size = window.rows.inputsFor(input.rows.size);
  if (const Box computed = layer.computedWeights())
    reads.push_back(inOwner(computed));
  reads.push_back(inOwner(input));
  for (const SdpStep &step : layer.steps)
    if (step.tensor)
      reads.push_back(inOwner(step.tensorIsPerLane
                                  ? step.tensor
                                  : step.tensor.slice(tile.kernels, tile.rows.middle.input,
                                                      tile.columns.middle.input)));
  ConvTiles reusing = tile;
  reusing.reusesInput = true;
  timesWithInput = cost.convolutionTimes(plan, largest, weights, reusing);
}

Handover handOver(const ConvEnd &before, const ConvEnd &after, const Settings &settings) {
  if (before.dataBanks != after.dataBanks || before.weightBanks != after.weightBanks)
    return {};
  const bool reuses = settings.uses(Optimization::DataReuse) && before.holdsPlainInput &&
                      after.holdsPlainInput && before.input == after.input &&
                      before.settingsToKeep == after.settingsToKeep;
  const bool overlaps =
      settings.uses(Optimization::Overlap) &&
      llvm::none_of(after.reads, [&](const Box &box) { return intersect(box, before.output); });
  const ConvTimes &times = reuses ? after.timesWithInput : after.times;
  const double cycles =
      overlaps ? std::min(times.cyclesBehind(before.times), times.alone) : times.alone;
  return {int64_t(after.times.alone - cycles), reuses};
}

void joinConvolutions(Schedule &schedule, size_t first, const Settings &settings) {
  for (size_t i = std::max<size_t>(first, 1); i < schedule.tiles.size(); ++i) {
    Tile &before = schedule.tiles[i - 1], &after = schedule.tiles[i];
    if (before.kind != Tile::Kind::Convolution || after.kind != Tile::Kind::Convolution ||
        before.layer == after.layer)
      continue;
    const Handover handover = handOver(endOf(before, settings), endOf(after, settings), settings);
    before.buffer.keepsInput = after.buffer.reusesInput = handover.reusesInput;
    after.cycles -= std::min(handover.savedCycles, after.cycles);
  }
}

} // namespace dlac::nvdla::backend
