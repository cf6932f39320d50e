// The operations that move bytes into SRAM and within it. They take them as int8, which no engine
// rounds or flushes.
#include "targets/nvdla/codegen/Commands.h"
#include "targets/nvdla/schedule/sram/Prefetcher.h"

namespace dlac::nvdla::backend {

SdpOp describeSlide(const LayerEmitter &emitter, const Tile &tile) {
  SdpOp sdp = plainSdp(emitter.hardware.at(Precision::Int8));
  sdp.src = emitter.memories.dataCubeOf(tile.input);
  sdp.dst = emitter.memories.dataCubeOf(tile.output);
  sdp.src.channel = sdp.dst.channel = uint16_t(tile.input.surfaces * emitter.hardware.atomBytes());
  return sdp;
}

PdpOp describePrefetch(const Hardware &hardware, const Tile &tile, const DataCube &weights) {
  const int64_t atoms = tile.sramWeights.size / hardware.atomBytes();
  const auto width = uint16_t(prefetchColumns(atoms));
  const DataCube from{.address = weights.address,
                      .offset = uint32_t(weights.offset + tile.firstWeightByte),
                      .size = uint32_t(tile.sramWeights.size),
                      .width = width,
                      .height = uint16_t(atoms / width),
                      .channel = uint16_t(hardware.atomBytes()),
                      .lineStride = uint32_t(width * hardware.atomBytes()),
                      .surfStride = uint32_t(tile.sramWeights.size)};
  DataCube to = from;
  to.type = Location::Sram;
  to.address = Memories::kSram;
  to.offset = uint32_t(tile.sramWeights.begin);
  return {.partialInWidthFirst = width,
          .partialWidthFirst = width,
          .poolMode = PoolMode::Max,
          .poolWidth = 0,
          .poolHeight = 0,
          .strideX = 1,
          .strideY = 1,
          .precision = Precision::Int8,
          .src = from,
          .dst = to};
}

} // namespace dlac::nvdla::backend
