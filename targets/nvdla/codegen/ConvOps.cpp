// A planned convolution as operations: for each chunk of kernels, each tile.
#include "targets/nvdla/codegen/Commands.h"
#include "targets/nvdla/codegen/Weights.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/schedule/ConvPlanner.h"

#include <bit>
#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Mode = ConvPlan::Mode;

void describePixels(const Feature &input, const ConvPlan &plan, nvdla::ConvOp &op) {
  const ImageInput &pixels = *input.pixels;
  op.dataFormat = pixels.format;
  op.postExtension = std::countr_zero(uint64_t(plan.joinedRows));
  op.kernelChannelCsc *= std::exchange(op.kernelWidthCsc, 1);
  if (pixels.componentBytes > 1)
    return;
  op.inPrecision = Precision::Int8;
  if (pixels.means.empty()) {
    op.pixelOverride = PixelSign::Signed;
    return;
  }
  if (input.quantParams.scale != 1)
    op.inCvt = converterFor(1 / input.quantParams.scale);
  op.inCvt.enable = op.meanFormat = 1;
  for (size_t i = 0; i < pixels.means.size(); ++i)
    op.mean[i] = int16_t(std::lround(pixels.means[i]) - input.quantParams.zeroPoint);
}

/// What all tiles of a chunk of kernels have in common.
nvdla::ConvOp describeChunk(const LayerEmitter &emitter, Span kernels, Span lanes) {
  const Convolution &conv = *emitter.layer.as<Convolution>();
  const Hardware &hardware = emitter.hardware();
  const ConvPlan &plan = conv.plan;
  nvdla::ConvOp op{.dataBank = uint8_t(plan.dataBanks),
                   .weightBank = uint8_t(plan.weightBanks),
                   .inputChannelCsc = uint16_t(lanes.size),
                   .kernelWidthCsc = uint16_t(conv.window2d.columns.kernel),
                   .kernelHeightCsc = uint16_t(conv.window2d.rows.kernel),
                   .kernelChannelCsc = uint16_t(lanes.size),
                   .convStrideX = uint8_t(conv.window2d.columns.stride),
                   .dilationX = uint8_t(conv.window2d.columns.dilation),
                   .dilationY = uint8_t(conv.window2d.rows.dilation),
                   .inPrecision = hardware.precision,
                   .outPrecision = hardware.precision,
                   .padVal = int16_t(emitter.layer.input.feature->quantParams.zeroPoint),
                   .outCvt = {.enable = 1}};
  if (!plan.skipsRows && conv.window2d.rows.stride <= limit::kConvStride)
    op.convStrideY = conv.window2d.rows.stride;
  if (plan.mode == Mode::Image)
    describePixels(*emitter.layer.input.feature, plan, op);
  if (plan.mode == Mode::Winograd) {
    op.convMode = ConvMode::Winograd;
    op.kernelWidthCsc = op.kernelHeightCsc = 4;
  }
  op.bytesPerKernel =
      op.kernelWidthCsc * op.kernelHeightCsc * op.kernelChannelCsc * hardware.elementBytes();

  auto store = [&](Bytes &bytes) {
    DataCube cube = emitter.memories.addConstant(std::move(bytes));
    cube.width = op.kernelWidthCsc;
    cube.height = op.kernelHeightCsc;
    cube.channel = op.kernelChannelCsc;
    return cube;
  };
  PackedWeights weights = packWeights(conv, kernels, lanes, hardware);
  op.weights = store(weights.values);
  if (plan.compressed) {
    op.weightFormat = WeightFormat::Compressed;
    op.wmb = store(weights.mask);
    op.wgs = store(weights.groupSizes);
  }
  return op;
}

DataCube inputCube(const LayerEmitter &emitter, const Tile &tile, Span lanes) {
  const Layer &layer = emitter.layer;
  const Convolution &conv = *layer.as<Convolution>();
  DataCube cube = emitter.memories.cubeOf(
      layer.input.slice(lanes, tile.rows.head.input, tile.columns.head.input));
  if (conv.plan.skipsRows && cube.height > 1) {
    const auto skippedBytes = uint32_t(cube.lineStride * (conv.window2d.rows.stride - 1));
    cube.lineStride += skippedBytes;
    cube.size += skippedBytes * (cube.height - 1);
    if (conv.plan.mode != Mode::Image)
      cube = emitter.memories.completed(cube, emitter.hardware().precision);
  }
  return cube;
}

void describeTile(const LayerEmitter &emitter, const Tile &tile, Span lanes, nvdla::ConvOp &op) {
  const Mode mode = emitter.layer.as<Convolution>()->plan.mode;
  const ReceptiveField &rows = tile.rows.head, &columns = tile.columns.head;
  op.entryPerSlice = entriesPerSlice(columns, lanes.size, mode, emitter.hardware());
  op.inputWidthCsc = mode == Mode::Winograd ? columns.paddedSize() : columns.input.size;
  op.inputHeightCsc = op.release = mode == Mode::Winograd ? rows.paddedSize() : rows.input.size;
  op.inputWidthCmac = tile.columns.middle.input.size;
  op.inputHeightCmac = tile.rows.middle.input.size;
  op.padXLeft = columns.padBefore;
  op.padXRight = columns.padAfter;
  op.padYTop = rows.padBefore;
  op.padYBottom = rows.padAfter;
  op.src = inputCube(emitter, tile, lanes);
  op.dst = emitter.memories.onTheFly(tile.channels.size, op.inputHeightCmac, op.inputWidthCmac,
                                     op.outPrecision);
}

} // namespace

void emitConvolution(const LayerEmitter &emitter) {
  const Layer &layer = emitter.layer;
  const Convolution &conv = *layer.as<Convolution>();
  const ConvPlan &plan = conv.plan;
  const Connectivity connectivity(conv.filter);
  const TailEmitter tail(emitter);
  const std::vector<AxisTile> rowTiles = tileRows(layer, plan),
                              columnTiles = tileColumns(layer, plan);
  const size_t tiles = rowTiles.size() * columnTiles.size();
  for (Span kernels : kernelChunks(conv, plan, emitter.hardware())) {
    const Span lanes = lanesRead(layer, connectivity, kernels, plan.mode, emitter.hardware());
    nvdla::ConvOp op = describeChunk(emitter, kernels, lanes);
    for (size_t i = 0; i < tiles; ++i) {
      const Tile tile{kernels, rowTiles[i / columnTiles.size()],
                      columnTiles[i % columnTiles.size()]};
      describeTile(emitter, tile, lanes, op);
      op.weightReuse = plan.keepsWeights && i > 0;
      op.skipWeightRls = plan.keepsWeights && i + 1 < tiles;
      emitter.add(op);
      tail.emit(tile, op.dst, op.convMode);
    }
  }
}

} // namespace dlac::nvdla::backend
