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

/// What a layer stores once for all its tiles, which those of other layers may come between.
class LayerCommands {
public:
  explicit LayerCommands(const LayerEmitter &emitter) : emitter_(emitter) {}

  void add(const Tile &tile) {
    switch (tile.kind) {
    case Tile::Kind::Convolution: {
      const TailEmitter &behind = tail();
      const nvdla::ConvOp conv = describeConvolution(emitter_, tile, chunkOf(tile));
      emitter_.add(conv);
      return behind.emit(tile, conv.dst, conv.convMode);
    }
    case Tile::Kind::Stream:
      if (emitter_.layer.as<ResponseNorm>())
        return emitResponseNorm(emitter_, tile);
      return tail().emit(tile, emitter_.memories.dataCubeOf(tile.input));
    case Tile::Kind::Copy:
      return emitCopy(emitter_, tile);
    case Tile::Kind::Softmax:
      return emitSoftmax(emitter_, tile);
    case Tile::Kind::Slide:
      return emitter_.add(describeSlide(emitter_, tile));
    case Tile::Kind::Prefetch:
      return emitter_.add(describePrefetch(emitter_.hardware, tile, chunkOf(tile).weights));
    }
  }

private:
  const TailEmitter &tail() { return tail_ ? *tail_ : tail_.emplace(emitter_); }

  const nvdla::ConvOp &chunkOf(const Tile &tile) {
    const auto [entry, isNew] = chunks_.try_emplace(tile.channels.begin);
    if (isNew)
      entry->second = describeChunk(emitter_, tile);
    return entry->second;
  }

  const LayerEmitter emitter_;
  std::optional<TailEmitter> tail_;
  /// By their first kernel.
  std::map<int64_t, nvdla::ConvOp> chunks_;
};

} // namespace

std::vector<Command> generateCommands(const Schedule &schedule, const Hardware &hardware,
                                      Memories &memories) {
  std::vector<Command> commands;
  std::map<const Layer *, LayerCommands> layers;
  for (const Tile &tile : schedule.tiles) {
    const Layer &layer = *tile.layer;
    const size_t first = commands.size();
    layers.try_emplace(&layer, LayerEmitter{layer, hardwareOf(layer, hardware), memories, commands})
        .first->second.add(tile);
    commands[first].startsPass = tile.startsPass;
    for (size_t i = first; i < commands.size(); ++i)
      commands[i].tile = &tile;
  }
  return commands;
}

} // namespace dlac::nvdla::backend
