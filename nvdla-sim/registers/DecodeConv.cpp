// The five blocks of the convolution pipeline. Each has its own copy of what it needs to know.
#include "nvdla-sim/registers/Decoder.h"

namespace dlac::nvdla::sim {
namespace {

class ConvDecoder : ConvRegisters {
public:
  ConvDecoder(const ConvRegisters &blocks, const Decoder &decoder)
      : ConvRegisters(blocks), decoder_(decoder) {}

  ConvOp run() {
    decodeMode();
    decodeSource();
    decodeConverter();
    decodeWeights();
    decodeOutput();
    decodeWindows();
    return op_;
  }

private:
  bool isImage() const { return op_.dataFormat != PixelFormat::Feature; }
  bool isWinograd() const { return op_.convMode == ConvMode::Winograd; }

  void decodeMode() {
    constexpr uint32_t modeAndPrecision = 0x3001, reuseAndRelease = 0x11110000;
    decoder_.requireSame(csc, cdma, "D_MISC_CFG", modeAndPrecision | reuseAndRelease);
    for (const Registers *block : {&cmacA, &cmacB, &cacc})
      decoder_.requireSame(*block, cdma, "D_MISC_CFG", modeAndPrecision);
    decoder_.requireSame(csc, cdma, "D_DATAIN_FORMAT", 1);
    for (StringRef name : {"D_BANK", "D_ENTRY_PER_SLICE", "D_BATCH_NUMBER", "D_WEIGHT_FORMAT"})
      decoder_.requireSame(csc, cdma, name);
    decoder_.requireSame(cacc, cdma, "D_BATCH_NUMBER");

    op_.convMode = ConvMode(cdma.flag("D_MISC_CFG"));
    op_.inPrecision = Precision(cdma.get("D_MISC_CFG", 8, 2));
    op_.outPrecision = Precision(cdma.get("D_MISC_CFG", 12, 2));
    op_.dataReuse = cdma.flag("D_MISC_CFG", 16);
    op_.weightReuse = cdma.flag("D_MISC_CFG", 20);
    op_.skipDataRls = cdma.flag("D_MISC_CFG", 24);
    op_.skipWeightRls = cdma.flag("D_MISC_CFG", 28);
    op_.dataBank = cdma.count("D_BANK");
    op_.weightBank = cdma.count("D_BANK", 16);
    op_.entryPerSlice = cdma.count("D_ENTRY_PER_SLICE");
    op_.batch = cdma.count("D_BATCH_NUMBER");
    decoder_.requireNansKept(cdma, cdma.flag("D_NAN_FLUSH_TO_ZERO"), op_.outPrecision);
  }

  void decodeSource() {
    op_.src = decoder_.cubeAt(cdma, "D_DAIN_ADDR_LOW_0", cdma.flag("D_DAIN_RAM_TYPE"));
    setShape(op_.src, cdma.count("D_DATAIN_SIZE_0"), cdma.count("D_DATAIN_SIZE_0", 16),
             cdma.count("D_DATAIN_SIZE_1"));
    op_.src.lineStride = cdma.get("D_LINE_STRIDE");
    op_.inputWidthCsc = csc.count("D_DATAIN_SIZE_EXT_0");
    op_.inputHeightCsc = csc.count("D_DATAIN_SIZE_EXT_0", 16);
    op_.inputChannelCsc = csc.count("D_DATAIN_SIZE_EXT_1");
    // Without skip_data_rls, the sequencer releases every row in the end.
    op_.release = op_.skipDataRls ? csc.count("D_RELEASE") : op_.inputHeightCsc;
    cdma.flag("D_DATAIN_FORMAT") ? decodeImage() : decodeFeatures();
  }

  void decodeFeatures() {
    const uint32_t atomBytes = decoder_.config().atomBytes;
    const bool isOneRun = op_.src.width == 1 && op_.src.height == 1 && cdma.flag("D_DAIN_MAP", 16);
    op_.src.surfStride = isOneRun ? atomBytes : cdma.get("D_SURF_STRIDE");
    op_.batchStride = cdma.get("D_BATCH_STRIDE");
    const bool isPacked = op_.src.lineStride == op_.src.width * atomBytes;
    if (cdma.flag("D_DAIN_MAP") && !isWinograd())
      op_.fetchGrain = cdma.count("D_FETCH_GRAIN");
    if (!isPacked && op_.fetchGrain > 1 && op_.src.height > 1)
      decoder_.checker().fail(
          "CDMA's line_packed fetches several lines as one run, but they have gaps");
    decoder_.checker().expectEqual("CDMA's line_packed", cdma.flag("D_DAIN_MAP"), isPacked,
                                   "as the line stride has it, or NVIDIA's C model stops");
  }

  void decodeImage() {
    op_.dataFormat = PixelFormat(cdma.get("D_DATAIN_FORMAT", 8, 6));
    decoder_.checker().requireCode("pixel_format", op_.dataFormat, PixelFormat::Y16_V16U16);
    op_.pixelMapping = cdma.flag("D_DATAIN_FORMAT", 16);
    op_.pixelOverride = PixelSign(cdma.flag("D_DATAIN_FORMAT", 20));
    op_.postExtension = csc.get("D_POST_Y_EXTENSION");
    op_.meanFormat = cdma.flag("D_MEAN_FORMAT");
    for (size_t i = 0; i < op_.mean.size(); ++i)
      op_.mean[i] = int16_t(cdma.get(i < 2 ? "D_MEAN_GLOBAL_0" : "D_MEAN_GLOBAL_1", i % 2 * 16));
    decoder_.details().pixelOffset = cdma.get("D_PIXEL_OFFSET", 0, 5);
    if (op_.dataFormat < PixelFormat::Y8_U8V8)
      return;
    decoder_.details().secondPlane =
        decoder_.cubeAt(cdma, "D_DAIN_ADDR_LOW_1", cdma.flag("D_DAIN_RAM_TYPE"));
    op_.inLineUvStride = cdma.get("D_LINE_UV_STRIDE");
  }

  void decodeConverter() {
    op_.inCvt = {int16_t(cdma.get("D_CVT_SCALE")), uint8_t(cdma.get("D_CVT_CFG", 4)),
                 cdma.flag("D_CVT_CFG"), int16_t(cdma.get("D_CVT_OFFSET"))};
  }

  void decodeWeights() {
    const bool isInDram = cdma.flag("D_WEIGHT_RAM_TYPE");
    op_.kernelWidthCsc = csc.count("D_WEIGHT_SIZE_EXT_0");
    op_.kernelHeightCsc = csc.count("D_WEIGHT_SIZE_EXT_0", 16);
    op_.kernelChannelCsc = csc.count("D_WEIGHT_SIZE_EXT_1");
    op_.bytesPerKernel = cdma.count("D_WEIGHT_SIZE_0", 0, 18);
    op_.weights = decoder_.cubeAt(cdma, "D_WEIGHT_ADDR_LOW", isInDram);
    op_.weights.size = cdma.get("D_WEIGHT_BYTES");
    decoder_.requireSame(csc, cdma, "D_WEIGHT_BYTES");
    op_.weightFormat = WeightFormat(cdma.flag("D_WEIGHT_FORMAT"));
    if (op_.weightFormat == WeightFormat::Uncompressed)
      return;
    decoder_.checker().requireFeature(decoder_.config().hasCompression, "weight compression");
    decoder_.requireSame(csc, cdma, "D_WMB_BYTES");
    op_.wgs = decoder_.cubeAt(cdma, "D_WGS_ADDR_LOW", isInDram);
    op_.wmb = decoder_.cubeAt(cdma, "D_WMB_ADDR_LOW", isInDram);
    op_.wmb.size = cdma.get("D_WMB_BYTES");
  }

  void decodeOutput() {
    const uint32_t lastKernel = cdma.get("D_WEIGHT_SIZE_1");
    decoder_.requireSame(csc, "weight_kernel", csc.get("D_WEIGHT_SIZE_EXT_1", 16), cdma,
                         lastKernel);
    decoder_.requireSame(cacc, "D_DATAOUT_SIZE_1", cacc.get("D_DATAOUT_SIZE_1"), cdma, lastKernel);
    decoder_.requireSame(cacc, csc, "D_DATAOUT_SIZE_0");
    op_.dst.type = Location::OnTheFly;
    op_.inputWidthCmac = csc.count("D_DATAOUT_SIZE_0");
    op_.inputHeightCmac = csc.count("D_DATAOUT_SIZE_0", 16);
    setShape(op_.dst, op_.inputWidthCmac, op_.inputHeightCmac, lastKernel + 1);
    const uint32_t pixels = op_.dst.width * op_.dst.height;
    if (!isImage())
      decoder_.checker().requireEqual("CSC.D_ATOMICS", csc.get("D_ATOMICS"), pixels - 1,
                                      "the output's pixels less one");
    op_.dst.lineStride = pixels == 1 ? decoder_.config().atomBytes : cacc.get("D_LINE_STRIDE");
    if (decoder_.config().registerMap == RegisterMap::Fixed)
      decoder_.checker().expectEqual("CACC's line_packed", cacc.flag("D_DATAOUT_MAP"), pixels == 1,
                                     "since the SDP takes only a 1x1 output packed");
    op_.outCvt.truncate = cacc.get("D_CLIP_CFG");
  }

  /// The sequencer strides and pads, except in Winograd mode, where the DMA does. The DMA also pads
  /// an image's sides.
  void decodeWindows() {
    const Registers &padder = isWinograd() ? cdma : csc;
    const StringRef strides = isWinograd() ? "D_CONV_STRIDE" : "D_CONV_STRIDE_EXT";
    op_.convStrideX = padder.count(strides);
    op_.convStrideY = padder.count(strides, 16);
    op_.padXLeft = (isImage() ? cdma : padder).get("D_ZERO_PADDING", 0, 5);
    op_.padYTop = padder.get("D_ZERO_PADDING", 16, 5);
    op_.padXRight = cdma.get("D_ZERO_PADDING", 8, 6);
    op_.padVal = int16_t(padder.get("D_ZERO_PADDING_VALUE"));
    if (isWinograd())
      return decodeWinograd();
    if (!isImage()) {
      op_.dilationX = csc.count("D_DILATION_EXT");
      op_.dilationY = csc.count("D_DILATION_EXT", 16);
      op_.padXRight = farPad(op_.dst.width, op_.convStrideX, op_.kernelWidthCsc, op_.dilationX,
                             op_.padXLeft + op_.src.width);
    } else if (op_.padXLeft != 0 || op_.padXRight != 0) {
      decoder_.requireSame(cdma, csc, "D_ZERO_PADDING_VALUE",
                           op_.outPrecision == Precision::Int8 ? 0xff : 0xffff);
    }
    op_.padYBottom = farPad(op_.dst.height, op_.convStrideY, op_.kernelHeightCsc, op_.dilationY,
                            op_.padYTop + op_.src.height);
  }

  /// The sequencer has no register for it, but pads as far as the last window reaches.
  static uint8_t farPad(int output, int stride, int kernel, int dilation, int covered) {
    return std::clamp((output - 1) * stride + (kernel - 1) * dilation + 1 - covered, 0, UINT8_MAX);
  }

  void decodeWinograd() {
    decoder_.requireSame(csc, cdma, "D_DATAIN_SIZE_EXT_0");
    for (StringRef name : {"D_CONV_STRIDE_EXT", "D_ZERO_PADDING"})
      decoder_.checker().requireEqual(text("CSC.", name), csc.get(name), 0, "in Winograd mode");
    op_.padYBottom = cdma.get("D_ZERO_PADDING", 24, 6);
    op_.praTruncate = csc.get("D_PRA_CFG");
  }

  const Decoder &decoder_;
  ConvOp op_;
};

} // namespace

ConvOp decodeConv(const ConvRegisters &blocks, const Decoder &decoder) {
  return ConvDecoder(blocks, decoder).run();
}

} // namespace dlac::nvdla::sim
