#include "targets/nvdla/codegen/Commands.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

void emitResponseNorm(const LayerEmitter &emitter, const DataCube &source, const Tile &tile) {
  const ResponseNorm &norm = *emitter.layer.as<ResponseNorm>();
  const Box output =
      emitter.layer.output.slice(tile.channels, tile.rows.output, tile.columns.output);
  const bool onlyLooksUp = norm.window == ResponseNorm::kNoWindow;
  emitter.add(CdpOp{.inPrecision = emitter.hardware().precision,
                    .outPrecision = emitter.hardware().precision,
                    .inCvt = norm.input,
                    .outCvt = norm.output,
                    .localSize = onlyLooksUp ? CdpOp().localSize : uint8_t(norm.window),
                    .bypassSqsum = onlyLooksUp,
                    .bypassOutMul = onlyLooksUp,
                    .src = source,
                    .dst = emitter.memories.cubeOf(output)},
              norm.lutFunction.get());
}

void emitStream(const LayerEmitter &emitter) {
  const Layer &layer = emitter.layer;
  const TailEmitter tail(emitter);
  const ConvPlan plan = streamTiles(layer);
  // A conversion's tiles start at an atom of both precisions.
  const int64_t atomLanes =
      std::max(emitter.hardware().atomLanes(),
               emitter.hardware().at(layer.input.feature->precision).atomLanes());
  const std::vector<AxisTile> columnTiles = tileColumns(layer, plan);
  for (const AxisTile &rows : tileRows(layer, plan))
    for (const AxisTile &columns : columnTiles) {
      const int64_t most = needsSingleAtoms(layer, rows, columns) ? atomLanes : plan.kernels;
      for (Span channels : evenSpans(layer.output.channels.size, most, atomLanes)) {
        const DataCube source = emitter.memories.cubeOf(
            layer.input.slice(channels, rows.head.input, columns.head.input));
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
  const Hardware &hardware = emitter.hardware();
  // The runtime leaves the idle lanes as it finds them, and the engines need them finite.
  const bool enginesReadIt = llvm::any_of(network.layers, [&](const Layer &other) {
    return !other.as<InPlace>() && llvm::any_of(other.reads(), [&](const Box &box) {
      return &box.feature->owner() == &layer.output.feature->owner();
    });
  });
  if (enginesReadIt && (!layer.isInt8() || hardware.atomBytes() == 16) &&
      softmax.length % hardware.atomLanes() != 0)
    emitCopy(emitter);

  const auto rowBytes = uint32_t(hardware.featureBytes(softmax.length, 1));
  const EmuFormat format = !layer.isInt8()             ? EmuFormat::Fp16
                           : hardware.atomBytes() < 32 ? EmuFormat::Int8X8
                                                       : EmuFormat::Int8;
  // A row is consecutive bytes, so the runtime's smaller atom also serves for sizes in between.
  const uint32_t atomBytes = format == EmuFormat::Int8X8 ? 8 : 32;
  auto rowOf = [&](const Box &box, int64_t row) {
    const DataCube start = emitter.memories.cubeOf(box);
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
    emitter.commands.push_back({EmuOp{.inputScale = float(layer.input.feature->quantParams.scale),
                                      .outputScale = float(layer.output.feature->quantParams.scale),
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
