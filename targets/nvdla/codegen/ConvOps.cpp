// The descriptor of a convolution's tile.
#include "targets/nvdla/codegen/Commands.h"
#include "targets/nvdla/codegen/Weights.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"

#include <bit>
#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Mode = ConvPlan::Mode;

void describeImage(const Feature &input, const ConvPlan &plan, nvdla::ConvOp &op) {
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

} // namespace

nvdla::ConvOp describeChunk(const LayerEmitter &emitter, const Tile &tile) {
  const Span lanes = tile.buffer.lanes;
  const Convolution &conv = *emitter.layer.as<Convolution>();
  const Hardware &hardware = emitter.hardware;
  const ConvPlan &plan = conv.plan;
  nvdla::ConvOp op{.inputChannelCsc = uint16_t(lanes.size),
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
    describeImage(*emitter.layer.input.feature, plan, op);
  if (plan.mode == Mode::StackedRows)
    op.kernelHeightCsc = op.dilationY = 1;
  if (plan.mode == Mode::Winograd) {
    op.convMode = ConvMode::Winograd;
    op.kernelWidthCsc = op.kernelHeightCsc = 4;
  }
  op.bytesPerKernel =
      op.kernelWidthCsc * op.kernelHeightCsc * op.kernelChannelCsc * hardware.elementBytes();

  const auto asWeights = [&](const DataCube &place, int64_t bytes) {
    return DataCube{.type = place.type,
                    .address = place.address,
                    .offset = place.offset,
                    .size = uint32_t(bytes),
                    .width = op.kernelWidthCsc,
                    .height = op.kernelHeightCsc,
                    .channel = op.kernelChannelCsc};
  };
  if (tile.weights) {
    op.weights = asWeights(
        emitter.memories.dataCubeOf(*tile.weights),
        roundUp(tile.weights->atoms() * hardware.atomBytes(), int64_t(hardware.config.entryBytes)));
    return op;
  }
  auto store = [&](Bytes &bytes) {
    const DataCube place = emitter.memories.addConstant(std::move(bytes));
    return asWeights(place, place.size);
  };
  PackedWeights weights = packWeights(conv, tile.channels, lanes, hardware);
  op.weights = store(weights.values);
  if (plan.compressed) {
    op.weightFormat = WeightFormat::Compressed;
    op.wmb = store(weights.mask);
    op.wgs = store(weights.groupSizes);
  }
  return op;
}

nvdla::ConvOp describeConvolution(const LayerEmitter &emitter, const Tile &tile, nvdla::ConvOp op) {
  const Mode mode = emitter.layer.as<Convolution>()->plan.mode;
  const ReceptiveField &rows = tile.rows.head, &columns = tile.columns.head;
  op.dataBank = tile.buffer.dataBanks;
  op.weightBank = tile.buffer.weightBanks;
  op.entryPerSlice = tile.buffer.sliceEntries;
  op.weightReuse = tile.buffer.reusesWeights;
  op.skipWeightRls = tile.buffer.keepsWeights;
  op.dataReuse = tile.buffer.reusesInput;
  op.skipDataRls = tile.buffer.keepsInput;
  op.inputWidthCsc = mode == Mode::Winograd ? columns.paddedSize() : columns.input.size;
  op.inputHeightCsc = op.release = mode == Mode::Winograd ? rows.paddedSize() : rows.input.size;
  op.inputWidthCmac = tile.columns.middle.input.size;
  op.inputHeightCmac = tile.rows.middle.input.size;
  op.padXLeft = columns.padBefore;
  op.padXRight = columns.padAfter;
  op.padYTop = rows.padBefore;
  op.padYBottom = rows.padAfter;
  if (tile.sramWeights.size > 0) {
    assert(op.weights.size == tile.sramWeights.size);
    op.weights.type = Location::Sram;
    op.weights.address = Memories::kSram;
    op.weights.offset = uint32_t(tile.sramWeights.begin);
  }
  op.src = emitter.memories.dataCubeOf(tile.input);
  op.dst = emitter.memories.onTheFly(tile.channels.size, op.inputHeightCmac, op.inputWidthCmac,
                                     op.outPrecision);
  return op;
}

} // namespace dlac::nvdla::backend
