#include "targets/nvdla/schedule/Scheduler.h"

#include "targets/nvdla/ir/LiveScratch.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/schedule/sram/Cascades.h"
#include "targets/nvdla/schedule/sram/Prefetcher.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// `lanes` are those of the input.
Tile makeTile(const LayerScheduler &scheduler, Span channels, Span lanes, const AxisTile &rows,
              const AxisTile &columns) {
  const Network &network = scheduler.network;
  const Layer &layer = scheduler.layer;
  Tile tile{layer.as<Convolution>() ? Tile::Kind::Convolution
            : layer.isCopy()        ? Tile::Kind::Copy
                                    : Tile::Kind::Stream,
            channels,
            rows,
            columns,
            cubeOf(network, layer.input.slice(lanes, rows.head.input, columns.head.input)),
            cubeOf(network, layer.output.slice(channels, rows.output, columns.output))};
  for (const SdpStep &step : layer.steps)
    if (step.tensor)
      tile.operands.push_back(cubeOf(
          network, step.tensorIsPerLane
                       ? step.tensor.channelSlice(channels)
                       : step.tensor.slice(channels, rows.middle.input, columns.middle.input)));
  return tile;
}

/// All tiles of a chunk of kernels come together, so that its weights can stay in the buffer.
void scheduleConvolution(const LayerScheduler &scheduler) {
  const Layer &layer = scheduler.layer;
  const Hardware &hardware = scheduler.hardware;
  const Convolution &conv = *layer.as<Convolution>();
  const ConvPlan &plan = conv.plan;
  const Connectivity connectivity(conv.filter);
  const std::vector<AxisTile> rowTiles = tileRows(layer, plan, scheduler.rows),
                              columnTiles = tileColumns(layer, plan);
  const std::vector<Span> chunks = kernelChunks(conv, plan, hardware);
  const ChunkSize largest = largestChunk(layer, connectivity, chunks, plan.mode, hardware);
  const WeightBytes weights = weightBytes(conv, plan, largest, hardware);
  const size_t count = rowTiles.size() * columnTiles.size();
  for (const Span kernels : chunks) {
    const Span lanes = lanesRead(layer, connectivity, kernels, plan.mode, hardware);
    for (size_t i = 0; i < count; ++i) {
      Tile tile = makeTile(scheduler, kernels, lanes, rowTiles[i / columnTiles.size()],
                           columnTiles[i % columnTiles.size()]);
      if (const Box &all = conv.computedWeights) {
        const int64_t atoms = all.columns.size / conv.filter.kernelCount();
        tile.weights =
            cubeOf(scheduler.network,
                   all.slice(all.channels, {0, 1}, {kernels.begin * atoms, kernels.size * atoms}));
      }
      if (plan.mode == ConvPlan::Mode::StackedRows)
        tile.input.surfaceBytes = tile.input.lineBytes * conv.window2d.rows.dilation;
      if (plan.skipsRows && tile.input.height > 1)
        tile.input.lineBytes *= conv.window2d.rows.stride;
      tile.buffer = {.lanes = lanes,
                     .dataBanks = plan.dataBanks,
                     .weightBanks = plan.weightBanks,
                     .sliceEntries =
                         entriesPerSlice(tile.columns.head, lanes.size, plan.mode, hardware),
                     .reusesWeights = plan.keepsWeights && i > 0,
                     .keepsWeights = plan.keepsWeights && i + 1 < count};
      tile.cycles = scheduler.cost.convolutionCycles(
          plan, largest, weights,
          {1, kernels, tile.rows, tile.columns, tile.buffer.reusesWeights, i == 0});
      scheduler.add(std::move(tile));
    }
  }
}

/// Splits a pooling's tile where the number of rows under its windows changes. Each part has a row
/// for each window, its first, and says how many follow that.
SmallVector<std::pair<AxisTile, int64_t>, 3> byWindowHeight(const AxisTile &tile,
                                                            const WindowAxis &window) {
  SmallVector<std::pair<AxisTile, int64_t>, 3> parts;
  const ReceptiveField &field = tile.middle;
  const WindowAxis own{tile.output.size, window.kernel, window.stride, 1, field.padBefore};
  for (int64_t i = 0; i < tile.output.size; ++i) {
    const Span rows = own.receptiveField({i, 1}, field.input.size).input;
    const ReceptiveField first{{field.input.begin + rows.begin, 1}};
    if (i == 0 || rows.size < window.kernel || parts.back().second + 1 < window.kernel) {
      parts.emplace_back(AxisTile{first, first, {tile.output.begin + i, 1}}, rows.size - 1);
      continue;
    }
    AxisTile &part = parts.back().first;
    part.head.input.size = part.middle.input.size = ++part.output.size;
  }
  return parts;
}

/// The SDP reads each window's first row, and its other rows as operands.
void readWindowRows(Tile &tile, int64_t stride, int64_t operands) {
  const int64_t lineBytes = tile.input.lineBytes;
  tile.input.lineBytes *= stride;
  for (int64_t row = 1; row <= operands; ++row)
    tile.operands.emplace_back(tile.input).offsetBytes += row * lineBytes;
}

void scheduleStream(const LayerScheduler &scheduler) {
  const Layer &layer = scheduler.layer;
  const ConvPlan plan = streamTiles(layer);
  // A conversion's tiles start at an atom of both precisions.
  const int64_t atomLanes =
      std::max(scheduler.hardware.atomLanes(),
               scheduler.hardware.at(layer.input.feature->precision).atomLanes());
  const std::vector<AxisTile> columnTiles = tileColumns(layer, plan);
  const bool splitsWindows = layer.pooling && layer.pooling->hasRowsInSdp;
  std::vector<std::pair<AxisTile, int64_t>> rowTiles;
  for (const AxisTile &rows : tileRows(layer, plan, scheduler.rows))
    if (splitsWindows)
      llvm::append_range(rowTiles, byWindowHeight(rows, layer.pooling->window2d.rows));
    else
      rowTiles.emplace_back(rows, 0);
  for (const auto &[rows, laterRows] : rowTiles)
    for (const AxisTile &columns : columnTiles) {
      const int64_t most = needsSingleAtoms(layer, rows, columns) ? atomLanes : plan.kernels;
      for (const Span channels : evenSpans(layer.output.channels.size, most, atomLanes)) {
        Tile tile = makeTile(scheduler, channels, channels, rows, columns);
        if (splitsWindows)
          readWindowRows(tile, layer.pooling->window2d.rows.stride, laterRows);
        tile.cycles = scheduler.cost.streamCycles(
            tile.output.surfaces * tile.input.height * tile.input.width, tile.output.atoms());
        scheduler.add(std::move(tile));
      }
    }
}

void scheduleSoftmax(const LayerScheduler &scheduler) {
  const Layer &layer = scheduler.layer;
  const Hardware &hardware = scheduler.hardware;
  const HostSoftmax &softmax = *layer.as<HostSoftmax>();
  // The runtime leaves the idle lanes as it finds them, and the engines need them finite.
  const bool enginesReadIt = llvm::any_of(scheduler.network.layers, [&](const Layer &other) {
    return !other.as<InPlace>() && llvm::any_of(other.reads(), [&](const Box &box) {
      return &box.feature->owner() == &layer.output.feature->owner();
    });
  });
  if (enginesReadIt && (!layer.isInt8() || hardware.atomBytes() == 16) &&
      softmax.length % hardware.atomLanes() != 0)
    scheduleCopy(scheduler);

  auto rowOf = [&](const Box &box, int64_t row) {
    Cube cube = cubeOf(scheduler.network, box.slice({0, hardware.atomLanes()}, {0, 1}, {0, 1}));
    cube.width = hardware.surfaces(softmax.length);
    cube.offsetBytes += row * cube.width * hardware.atomBytes();
    return cube;
  };
  scheduler.requireRoomFor(softmax.rows);
  for (int64_t row = 0; row < softmax.rows; ++row)
    scheduler.add({.kind = Tile::Kind::Softmax,
                   .input = rowOf(layer.input, row),
                   .output = rowOf(layer.output, row),
                   .startsPass = row == 0});
}

} // namespace

void scheduleLayer(const LayerScheduler &scheduler) {
  const Layer &layer = scheduler.layer;
  if (layer.as<Convolution>())
    return scheduleConvolution(scheduler);
  if (layer.as<Rearrangement>())
    scheduleRearrangement(scheduler);
  else if (layer.as<WeightPacking>())
    scheduleWeightPacking(scheduler);
  else if (layer.as<HostSoftmax>())
    scheduleSoftmax(scheduler);
  // A plain copy joins rows and surfaces, which a rolling buffer does not allow.
  else if (layer.isCopy() && scheduler.rows.size == layer.output.rows.size &&
           layer.input.feature->owner().heldRows + layer.output.feature->owner().heldRows == 0)
    scheduleCopy(scheduler);
  else if (!layer.as<InPlace>())
    scheduleStream(scheduler);
  for (Tile &tile : llvm::drop_begin(scheduler.schedule.tiles, scheduler.firstTile))
    if (tile.startsPass && tile.kind != Tile::Kind::Softmax &&
        scheduler.settings.uses(Optimization::Overlap))
      tile.cycles += scheduler.cost.passCycles();
}

Cube cubeOf(const Network &network, const Box &box) {
  Feature &owner = box.feature->owner();
  const Feature &layout = *inLayout(box).feature;
  const int64_t corner = box.rows.begin * box.feature->width + box.columns.begin;
  Cube cube{.memory = owner.memory,
            .owner = &owner,
            .offsetBytes = Addressing(network, *box.feature)(box.channels.begin, corner),
            .channels = owner.pixels ? owner.pixels->components : box.channels.size,
            .height = box.rows.size,
            .width = box.columns.size,
            .lineBytes = network.lineBytes(layout)};
  if (!owner.pixels) {
    cube.surfaces = network.hardware.at(owner.precision).surfaces(cube.channels);
    cube.surfaceBytes = cube.lineBytes * layout.storedHeight;
  }
  return cube;
}

Cube asHeld(const Network &network, Cube cube) {
  if (!cube.owner || cube.owner->heldRows == 0)
    return cube;
  const int64_t lineBytes = network.lineBytes(*cube.owner);
  const int64_t wholeSurface = lineBytes * cube.owner->storedHeight;
  const int64_t heldSurface = lineBytes * cube.owner->heldRows;
  // Stacked rows keep their stride.
  cube.surfaceBytes = cube.surfaceBytes == wholeSurface ? heldSurface : cube.surfaceBytes;
  cube.offsetBytes = cube.offsetBytes / wholeSurface * heldSurface +
                     cube.offsetBytes % wholeSurface - cube.firstHeldRow * lineBytes;
  return cube;
}

void LayerScheduler::requireRoomFor(int64_t operations) const {
  if (schedule.operationCount + operations > budget::kOperations)
    refuseOperations(layer);
}

void LayerScheduler::add(Tile tile) const {
  const bool convolves = tile.kind == Tile::Kind::Convolution;
  const bool pools = layer.pooling && !tile.onlyMovesData();
  const int64_t operations = 1 + convolves + (pools && !layer.onlyUsesPdp());
  requireRoomFor(operations);
  schedule.operationCount += operations;
  tile.layer = &layer;
  tile.startsPass |= schedule.tiles.size() == firstTile;
  schedule.tiles.push_back(std::move(tile));
}

void requireOneMemory(StringRef what, int64_t bytes, const Hardware &hardware) {
  if (bytes > hardware.largestMemoryBytes())
    refuse(what, " takes ", ceilDiv(bytes, int64_t(1) << 20), " MiB in one piece, and ",
           hardware.isUnderLinux() ? "NVIDIA's driver gives" : "a descriptor reaches", " at most ",
           hardware.largestMemoryBytes() >> 20, "; make the tensor smaller, or use --target c");
}

int64_t Schedule::cycles() const {
  int64_t total = 0;
  for (const Tile &tile : tiles)
    total += tile.cycles;
  return total;
}

Schedule buildSchedule(const Network &network, const Settings &settings) {
  for (const NamedView &port : llvm::concat<const NamedView>(network.inputs, network.outputs))
    requireOneMemory(quoted(port.name), network.storedBytes(*port.view.feature), network.hardware);
  for (const Layer &layer : network.layers)
    requireOneMemory(text("the result of ", layer.name),
                     network.storedBytes(layer.output.feature->owner()), network.hardware);
  Schedule schedule;
  Prefetcher prefetcher(settings.hardware);
  for (const ArrayRef<Layer> layers : cascadesOf(network)) {
    const int64_t step = layers.data() - network.layers.data();
    for (const Layer &layer : layers)
      if (const auto *conv = layer.as<Convolution>();
          conv && conv->prefetch &&
          !prefetcher.add(layer, &layer - network.layers.data() - conv->prefetch->lead))
        refuse("the weights of ", layer.name, " cannot be fetched ahead; run nvdla-schedule again");
    scheduleCascade(network, layers, layers.front().cascade.stripes, settings, schedule);
    prefetcher.offerIdleTime(schedule, step);
  }
  prefetcher.insertInto(schedule);
  for (const auto &[owner, range] : liveScratch(network, givenOrder(network), Location::Sram))
    schedule.sramBytes =
        std::max(schedule.sramBytes, owner->offsetBytes + network.heldBytes(*owner));
  return schedule;
}

Schedule buildSchedule(const Network &network, const Layer &layer, const Settings &settings) {
  Schedule schedule;
  scheduleLayer({network, layer, settings, schedule});
  return schedule;
}

} // namespace dlac::nvdla::backend
