#include "targets/nvdla/codegen/Commands.h"

namespace dlac::nvdla::backend {
namespace {

void emitResponseNorm(const LayerEmitter &emitter, const Tile &tile) {
  const ResponseNorm &norm = *emitter.layer.as<ResponseNorm>();
  const bool onlyLooksUp = norm.window == ResponseNorm::kNoWindow;
  emitter.add(CdpOp{.inPrecision = emitter.hardware.precision,
                    .outPrecision = emitter.hardware.precision,
                    .inCvt = norm.input,
                    .outCvt = norm.output,
                    .localSize = onlyLooksUp ? CdpOp().localSize : uint8_t(norm.window),
                    .bypassSqsum = onlyLooksUp,
                    .bypassOutMul = onlyLooksUp,
                    .src = emitter.memories.dataCubeOf(tile.input),
                    .dst = emitter.memories.dataCubeOf(tile.output)},
              norm.lutFunction.get());
}

void emitCopy(const LayerEmitter &emitter, const Tile &tile) {
  SdpOp sdp = plainSdp(emitter.hardware);
  sdp.src = emitter.memories.dataCubeOf(tile.input);
  sdp.dst = emitter.memories.dataCubeOf(tile.output);
  emitter.add(sdp);
}

void emitSoftmax(const LayerEmitter &emitter, const Tile &tile) {
  const Layer &layer = emitter.layer;
  const Hardware &hardware = emitter.hardware;
  const EmuFormat format = !layer.isInt8()             ? EmuFormat::Fp16
                           : hardware.atomBytes() < 32 ? EmuFormat::Int8X8
                                                       : EmuFormat::Int8;
  // A row is consecutive bytes, so the runtime's smaller atom also serves for sizes in between.
  const uint32_t atomBytes = format == EmuFormat::Int8X8 ? 8 : 32;
  auto rowOf = [&](const Cube &cube) {
    const DataCube row = emitter.memories.dataCubeOf(cube);
    return EmuBuffer{.address = row.address,
                     .offset = row.offset,
                     .size = row.size,
                     .format = format,
                     .width = 1,
                     .height = 1,
                     .channel = uint16_t(layer.as<HostSoftmax>()->length),
                     .lineStride = atomBytes,
                     .surfStride = atomBytes};
  };
  emitter.commands.push_back({EmuOp{.inputScale = float(layer.input.feature->quantParams.scale),
                                    .outputScale = float(layer.output.feature->quantParams.scale),
                                    .src = rowOf(tile.input),
                                    .dst = rowOf(tile.output)},
                              &layer});
}

void emitLayer(const LayerEmitter &emitter, ArrayRef<Tile> tiles) {
  std::optional<TailEmitter> tail;
  if (tiles.front().kind == Tile::Kind::Convolution || tiles.front().kind == Tile::Kind::Stream)
    tail.emplace(emitter);
  nvdla::ConvOp conv;
  Span kernels;
  for (const Tile &tile : tiles) {
    const size_t first = emitter.commands.size();
    if (tile.kind == Tile::Kind::Convolution) {
      if (std::exchange(kernels, tile.channels) != tile.channels)
        conv = describeChunk(emitter, tile);
      conv = describeConvolution(emitter, tile, conv);
      emitter.add(conv);
      tail->emit(tile, conv.dst, conv.convMode);
    } else if (tile.kind == Tile::Kind::Copy) {
      emitCopy(emitter, tile);
    } else if (tile.kind == Tile::Kind::Softmax) {
      emitSoftmax(emitter, tile);
    } else if (emitter.layer.as<ResponseNorm>()) {
      emitResponseNorm(emitter, tile);
    } else {
      tail->emit(tile, emitter.memories.dataCubeOf(tile.input));
    }
    emitter.commands[first].startsPass = tile.startsPass;
  }
}

} // namespace

std::vector<Command> generateCommands(const Schedule &schedule, const Hardware &hardware,
                                      Memories &memories) {
  std::vector<Command> commands;
  for (ArrayRef<Tile> rest = schedule.tiles; !rest.empty();) {
    const Layer &layer = *rest.front().layer;
    const ArrayRef<Tile> tiles =
        rest.take_while([&](const Tile &tile) { return tile.layer == &layer; });
    emitLayer({layer, hardwareOf(layer, hardware), memories, commands}, tiles);
    rest = rest.drop_front(tiles.size());
  }
  return commands;
}

} // namespace dlac::nvdla::backend
