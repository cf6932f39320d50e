// A convolution's five blocks, from the accumulator back to the DMA.
#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {
namespace {

bool readsPixels(const ConvOp &op) {
  return op.dataFormat < PixelFormat::Feature;
}

bool isCompressed(const ConvOp &op) {
  return op.weightFormat == WeightFormat::Compressed;
}

uint32_t arithmeticMode(const ConvOp &op) {
  return uint32_t(op.convMode) | uint32_t(op.outPrecision) << 12;
}

uint32_t bufferMode(const ConvOp &op, Precision input) {
  return arithmeticMode(op) | uint32_t(input) << 8 | bool(op.dataReuse) << 16 |
         bool(op.weightReuse) << 20 | bool(op.skipDataRls) << 24 | bool(op.skipWeightRls) << 28;
}

void addAccumulator(const ConvOp &op, Fields &fields) {
  const bool isOnePixel = op.dst.width == 1 && op.dst.height == 1;
  fields.in(Block::Cacc);
  fields.set("D_MISC_CFG", arithmeticMode(op));
  fields.set("D_DATAOUT_SIZE_0", halves(op.dst.width - 1, op.dst.height - 1));
  fields.set("D_DATAOUT_SIZE_1", op.dst.channel - 1);
  // The accumulator writes no memory.
  fields.set("D_DATAOUT_ADDR", 0);
  fields.set("D_BATCH_NUMBER", op.batch - 1);
  fields.set("D_LINE_STRIDE", op.dst.lineStride);
  fields.set("D_SURF_STRIDE", op.dst.surfStride);
  fields.set("D_DATAOUT_MAP", halves(isOnePixel, isOnePixel));
  fields.set("D_CLIP_CFG", op.outCvt.truncate);
}

/// What the sequencer and the DMA must agree on.
void addBufferLayout(const ConvOp &op, Fields &fields) {
  fields.set("D_DATAIN_SIZE_EXT_0", halves(op.inputWidthCsc - 1, op.inputHeightCsc - 1));
  fields.set("D_BATCH_NUMBER", op.batch - 1);
  fields.set("D_ENTRY_PER_SLICE", op.entryPerSlice - 1);
  fields.set("D_WEIGHT_FORMAT", uint32_t(op.weightFormat));
  fields.set("D_WEIGHT_BYTES", op.weights.size);
  if (isCompressed(op))
    fields.set("D_WMB_BYTES", op.wmb.size);
  fields.set("D_ZERO_PADDING_VALUE", uint16_t(op.padVal));
  fields.set("D_BANK", halves(op.dataBank - 1, op.weightBank - 1));
}

void addSequencer(const ConvOp &op, Fields &fields) {
  // In Winograd mode the DMA has already applied the strides and the padding.
  const bool isDirect = op.convMode == ConvMode::Direct;
  fields.in(Block::Csc);
  fields.set("D_MISC_CFG", bufferMode(op, op.outPrecision));
  addBufferLayout(op, fields);
  fields.set("D_DATAIN_FORMAT", readsPixels(op));
  fields.set("D_DATAIN_SIZE_EXT_1", op.inputChannelCsc - 1);
  fields.set("D_POST_Y_EXTENSION", op.postExtension);
  fields.set("D_WEIGHT_SIZE_EXT_0", halves(op.kernelWidthCsc - 1, op.kernelHeightCsc - 1));
  fields.set("D_WEIGHT_SIZE_EXT_1", halves(op.kernelChannelCsc - 1, op.dst.channel - 1));
  fields.set("D_DATAOUT_SIZE_0", halves(op.inputWidthCmac - 1, op.inputHeightCmac - 1));
  fields.set("D_DATAOUT_SIZE_1", op.dst.channel - 1);
  fields.set("D_ATOMICS", uint32_t(op.dst.width) * op.dst.height - 1);
  fields.set("D_RELEASE", op.release - 1);
  fields.set("D_CONV_STRIDE_EXT", isDirect ? halves(op.convStrideX - 1, op.convStrideY - 1) : 0);
  fields.set("D_DILATION_EXT", halves(op.dilationX - 1, op.dilationY - 1));
  fields.set("D_ZERO_PADDING", isDirect ? halves(op.padXLeft, op.padYTop) : 0);
  if (!isDirect)
    fields.set("D_PRA_CFG", op.praTruncate);
}

void addDataFetch(const ConvOp &op, Fields &fields) {
  const DataCube &source = op.src;
  const uint32_t packedLine = source.width * fields.config.atomBytes;
  const Place start = fields.placeOf(source);
  fields.set("D_DATAIN_FORMAT", (readsPixels(op) ? 1 | uint32_t(op.dataFormat) << 8 : 0) |
                                    uint32_t(op.pixelOverride) << 20);
  fields.set("D_DATAIN_SIZE_0", halves(source.width - 1, source.height - 1));
  fields.set("D_DATAIN_SIZE_1", source.channel - 1);
  fields.set("D_DAIN_RAM_TYPE", ramType(source.type));
  fields.setAddress("D_DAIN_ADDR", start, "_0");
  fields.set("D_LINE_STRIDE", source.lineStride);
  fields.set("D_SURF_STRIDE", source.surfStride);
  fields.set("D_DAIN_MAP", halves(source.lineStride == packedLine,
                                  source.surfStride == packedLine * source.height));
  if (readsPixels(op))
    fields.set("D_PIXEL_OFFSET", 0);
  if (readsPixels(op) && op.dataFormat >= PixelFormat::Y8_U8V8) {
    fields.setAddress("D_DAIN_ADDR", {start.region, uint32_t(start.offset + op.offsetU)}, "_1");
    fields.set("D_LINE_UV_STRIDE", op.inLineUvStride);
  }
  if (op.batch > 1)
    fields.set("D_BATCH_STRIDE", op.batchStride);
  fields.set("D_FETCH_GRAIN", op.fetchGrain - 1);
  fields.set("D_CONV_STRIDE", halves(op.convStrideX - 1, op.convStrideY - 1));
  fields.set("D_ZERO_PADDING",
             halves(op.padXLeft | op.padXRight << 8, op.padYTop | op.padYBottom << 8));
}

void addInputConverter(const ConvOp &op, Fields &fields) {
  fields.set("D_MEAN_FORMAT", op.meanFormat);
  if (op.meanFormat) {
    fields.set("D_MEAN_GLOBAL_0", halves(op.mean[0], op.mean[1]));
    fields.set("D_MEAN_GLOBAL_1", halves(op.mean[2], op.mean[3]));
  }
  fields.set("D_CVT_CFG", op.inCvt.enable ? 1 | op.inCvt.truncate << 4 : 0);
  if (op.inCvt.enable) {
    fields.set("D_CVT_OFFSET", uint16_t(op.inCvt.offset));
    fields.set("D_CVT_SCALE", uint16_t(op.inCvt.scale));
  }
  if (fields.config.hasFp16)
    fields.set("D_NAN_FLUSH_TO_ZERO", 0);
}

void addWeightFetch(const ConvOp &op, Fields &fields) {
  fields.set("D_WEIGHT_SIZE_0", op.bytesPerKernel - 1);
  fields.set("D_WEIGHT_SIZE_1", op.dst.channel - 1);
  fields.set("D_WEIGHT_RAM_TYPE", ramType(op.weights.type));
  if (op.weights.address != none)
    fields.setAddress("D_WEIGHT_ADDR", fields.placeOf(op.weights));
  if (isCompressed(op)) {
    // One bit picks the port for all three.
    fields.setAddress("D_WGS_ADDR", fields.placeOf(op.wgs.address, op.wgs.offset, op.weights.type));
    fields.setAddress("D_WMB_ADDR", fields.placeOf(op.wmb.address, op.wmb.offset, op.weights.type));
  }
}

} // namespace

void addFields(const ConvOp &op, Fields &fields) {
  addAccumulator(op, fields);
  for (Block half : {Block::CmacA, Block::CmacB}) {
    fields.in(half);
    fields.set("D_MISC_CFG", arithmeticMode(op));
  }
  addSequencer(op, fields);
  fields.in(Block::Cdma);
  fields.set("D_MISC_CFG", bufferMode(op, op.inPrecision));
  addBufferLayout(op, fields);
  addDataFetch(op, fields);
  addInputConverter(op, fields);
  addWeightFetch(op, fields);
}

} // namespace dlac::nvdla::exporter
