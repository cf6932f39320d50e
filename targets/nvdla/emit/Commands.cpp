#include "targets/nvdla/emit/Commands.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

void emitResponseNorm(const LayerEmitter &emitter, const DataCube &source, const Tile &tile) {
  const ResponseNorm &norm = *emitter.layer.as<ResponseNorm>();
  const Region output =
      emitter.layer.output.part(tile.channels, tile.rows.output, tile.columns.output);
  const bool onlyLooksUp = norm.window == ResponseNorm::kNoWindow;
  emitter.add(CdpOp{.inPrecision = emitter.machine().precision,
                    .outPrecision = emitter.machine().precision,
                    .inCvt = norm.input,
                    .outCvt = norm.output,
                    .localSize = onlyLooksUp ? CdpOp().localSize : uint8_t(norm.window),
                    .bypassSqsum = onlyLooksUp,
                    .bypassOutMul = onlyLooksUp,
                    .src = source,
                    .dst = emitter.memories.cubeOf(output)},
              norm.curve.get());
}

void emitStream(const LayerEmitter &emitter) {
  const Layer &layer = emitter.layer;
  const TailEmitter tail(emitter);
  const ConvPlan plan = streamTiles(layer);
  // A conversion's tiles start at an atom of both precisions.
  const int64_t atomLanes =
      std::max(emitter.machine().atomLanes(),
               emitter.machine().at(layer.input.feature->precision).atomLanes());
  const std::vector<Cut> columnCuts = cutColumns(layer, plan);
  for (const Cut &rows : cutRows(layer, plan))
    for (const Cut &columns : columnCuts) {
      const int64_t most = needsSingleAtoms(layer, rows, columns) ? atomLanes : plan.kernels;
      for (Span channels : evenSpans(layer.output.channels.size, most, atomLanes)) {
        const DataCube source = emitter.memories.cubeOf(
            layer.input.part(channels, rows.head.input, columns.head.input));
        if (layer.as<ResponseNorm>())
          emitResponseNorm(emitter, source, {channels, rows, columns});
        else
          tail.emit({channels, rows, columns}, source);
      }
    }
}

void emitSoftmax(const LayerEmitter &emitter, const Network &network) {
  const Layer &layer = emitter.layer;
  const HostSoftmax &softmax = *layer.as<HostSoftmax>();
  const Machine &machine = emitter.machine();
  // The runtime leaves the idle lanes as it finds them, and the engines need them finite.
  const bool enginesReadIt = llvm::any_of(network.layers, [&](const Layer &other) {
    return !other.as<InPlace>() && llvm::any_of(other.reads(), [&](const Region &region) {
      return &region.feature->owner() == &layer.output.feature->owner();
    });
  });
  if (enginesReadIt && (!layer.isInt8() || machine.atomBytes() == 16) &&
      softmax.length % machine.atomLanes() != 0)
    emitCopy(emitter);

  const auto rowBytes = uint32_t(machine.featureBytes(softmax.length, 1));
  const EmuFormat format = !layer.isInt8()            ? EmuFormat::Fp16
                           : machine.atomBytes() < 32 ? EmuFormat::Int8X8
                                                      : EmuFormat::Int8;
  // A row is consecutive bytes, so the runtime's smaller atom also serves for sizes in between.
  const uint32_t atomBytes = format == EmuFormat::Int8X8 ? 8 : 32;
  auto rowOf = [&](const Region &region, int64_t row) {
    const DataCube start = emitter.memories.cubeOf(region);
    return EmuBuffer{.address = start.address,
                     .offset = uint32_t(start.offset + row * rowBytes),
                     .size = rowBytes,
                     .format = format,
                     .width = 1,
                     .height = 1,
                     .channel = uint16_t(softmax.length),
                     .lineStride = atomBytes,
                     .surfStride = atomBytes};
  };
  emitter.requireRoomFor(softmax.rows);
  for (int64_t row = 0; row < softmax.rows; ++row)
    emitter.commands.push_back({EmuOp{.inputScale = float(layer.input.feature->grid.scale),
                                      .outputScale = float(layer.output.feature->grid.scale),
                                      .src = rowOf(layer.input, row),
                                      .dst = rowOf(layer.output, row)},
                                &layer});
}

} // namespace

std::vector<Command> generateCommands(const Network &network, const Settings &settings,
                                      Memories &memories) {
  std::vector<Command> commands;
  for (const Layer &layer : network.layers) {
    const LayerEmitter emitter{layer, settings, memories, commands};
    if (layer.as<Convolution>())
      emitConvolution(emitter);
    else if (layer.as<Rearrangement>())
      emitRearrangement(emitter);
    else if (layer.as<HostSoftmax>())
      emitSoftmax(emitter, network);
    else if (layer.isCopy())
      emitCopy(emitter);
    else if (!layer.as<InPlace>())
      emitStream(emitter);
  }
  return commands;
}

} // namespace dlac::nvdla::backend
