#include "nvdla-sim/plan/PixelFormats.h"
#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {
namespace {

using Mode = ConvJob::Mode;

constexpr int maxKernelSize = 32, maxKernelBytes = 1 << 18;
/// Kernels beyond this cannot fit any convolution buffer, and would take the simulator's memory.
constexpr int64_t maxSteps = 1 << 16;
/// Each place in a kernel costs a whole step, however few weights it has.
constexpr int64_t maxTaps = 4 * maxKernelSize * maxKernelSize;

void checkCodes(const ConvOp &op, const Checker &checker) {
  checker.requireCode("conv_mode", op.convMode, ConvMode::Winograd);
  checker.requireCode("data_format", op.dataFormat, PixelFormat::Feature);
  checker.requireCode("weight_format", op.weightFormat, WeightFormat::Compressed);
  checker.requireCode<int>("pixel_mapping", op.pixelMapping, 0);
  checker.requireCode<int>("mean_format", op.meanFormat, 1);
  checker.requireCode<int>("post_extension", op.postExtension, 2);
  checker.requirePrecision("out_precision", op.outPrecision);
  checker.requireCode("in_precision", op.inPrecision, Precision::Fp16);
  const HardwareConfig &config = checker.config();
  checker.requireFeature(op.convMode == ConvMode::Direct || config.hasWinograd, "Winograd");
  checker.requireFeature(op.weightFormat == WeightFormat::Uncompressed || config.hasCompression,
                         "weight compression");
  checker.requireFeature(op.batch <= 1 || config.hasBatch, "batches");
  if (op.inPrecision != op.outPrecision && (!op.inCvt.enable || op.inPrecision == Precision::Fp16))
    checker.fail("in_precision ", name(op.inPrecision), " differs from out_precision ",
                 name(op.outPrecision), ", which needs integer input and in_cvt.enable");
  if (op.outCvt.scale != 1 || op.outCvt.offset != 0)
    checker.fail("out_cvt must have scale 1 and offset 0, or the firmware rejects it");
}

void checkRegisters(const ConvOp &op, const Checker &checker) {
  checker.requireCount("batch", op.batch, maxBatch);
  checker.requireCount("conv_stride_x", op.convStrideX, 8);
  checker.requireCount("conv_stride_y", op.convStrideY, 8);
  checker.requireCount("dilation_x", op.dilationX, 32);
  checker.requireCount("dilation_y", op.dilationY, 32);
  checker.requireCount("kernel_width_csc", op.kernelWidthCsc, maxKernelSize);
  checker.requireCount("kernel_height_csc", op.kernelHeightCsc, maxKernelSize);
  checker.requireCount("kernel_channel_csc", op.kernelChannelCsc, maxExtent);
  checker.expectRange("pad_x_left", op.padXLeft, 0, 31);
  checker.expectRange("pad_y_top", op.padYTop, 0, 31);
  checker.expectRange("pad_x_right", op.padXRight, 0, 63);
  checker.expectRange("pad_y_bottom", op.padYBottom, 0, 63);
  checker.expectRange("src_data.height", op.src.height, 0, 3840);
  checker.expectRange("bytes_per_kernel", op.bytesPerKernel, 1, maxKernelBytes);
  checker.expectRange("fetch_grain", op.fetchGrain, 1, 4096);
  checker.expectRange("the output's width * height", int64_t(op.dst.width) * op.dst.height, 0,
                      1 << 21);
  checker.expectRange("out_cvt.truncate", op.outCvt.truncate, 0, 31);
  checker.expectRange("pra_truncate", op.praTruncate, 0, 3);
  checker.expectRange("pixel_override", int(op.pixelOverride), 0, 1);
  for (const auto &[field, flag] :
       {std::pair("data_reuse", op.dataReuse), std::pair("weight_reuse", op.weightReuse),
        std::pair("skip_data_rls", op.skipDataRls), std::pair("skip_weight_rls", op.skipWeightRls)})
    checker.expectRange(field, flag, 0, 1);
  if (op.inCvt.enable) {
    checker.expectSigned("in_cvt.offset", op.inCvt.offset, 16);
    checker.expectRange("in_cvt.truncate", op.inCvt.truncate, 0, 63);
  }
}

/// One axis of a convolution, with the names of its fields.
struct ConvAxis {
  const char *nearField, *farField;
  int64_t input, output, nearPad, farPad, stride, dilation;
};

std::array<ConvAxis, 2> axesOf(const ConvJob &job) {
  const ConvOp &op = job.op;
  return {{{"pad_x_left", "pad_x_right", job.input.width, job.output.width, op.padXLeft,
            op.padXRight, op.convStrideX, op.dilationX},
           {"pad_y_top", "pad_y_bottom", job.input.height, job.output.height, op.padYTop,
            op.padYBottom, op.convStrideY, op.dilationY}}};
}

void checkWindows(const ConvJob &job, std::array<int64_t, 2> kernel, const Checker &checker) {
  const std::array<ConvAxis, 2> axes = axesOf(job);
  for (size_t i = 0; i < axes.size(); ++i) {
    const ConvAxis &axis = axes[i];
    const int64_t reach = (kernel[i] - 1) * axis.dilation + 1;
    checker.expectEqual(axis.farField, axis.farPad,
                        (axis.output - 1) * axis.stride + reach - axis.nearPad - axis.input,
                        "so that the last window ends at the edge");
    if (std::max(axis.nearPad, axis.farPad) >= reach)
      checker.warn(axis.nearField, " and ", axis.farField, " must be less than the kernel's size ",
                   reach);
  }
  checker.expectEqual("input_width_csc", job.op.inputWidthCsc, job.input.width, "src_data's width");
  checker.expectEqual("input_height_csc", job.op.inputHeightCsc, job.input.height,
                      "src_data's height");
}

/// One step for each block of channels and each of `taps` places in the kernel.
void addSteps(ConvJob &job, int64_t taps, const Checker &checker) {
  const int block = checker.config().atomicC, channels = job.op.kernelChannelCsc;
  if (taps * ceilDiv(channels, block) > maxSteps)
    checker.fail("a kernel of ", job.kernelElements(),
                 " weights cannot fit the convolution buffer");
  for (int first = 0; first < channels; first += block)
    job.stepLanes.insert(job.stepLanes.end(), taps, std::min(block, channels - first));
}

void planFeatures(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  job.source = checker.featureCube("src_data", op.src, job.input, op.inPrecision);
  job.source.batchStride = op.batch > 1 ? checker.stride("batch_stride", op.batchStride) : 0;
  checker.expectEqual("post_extension", op.postExtension, 0, "except in image mode");
}

void planDirect(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  planFeatures(job, checker);
  if (op.kernelChannelCsc > job.source.paddedChannels())
    checker.fail("kernel_channel_csc is ", op.kernelChannelCsc, " but must be ", op.src.channel,
                 ": it reaches past src_data's atoms");
  checker.expectEqual("kernel_channel_csc", op.kernelChannelCsc, op.src.channel,
                      "src_data's channels");
  checker.expectEqual("input_channel_csc", op.inputChannelCsc, op.src.channel,
                      "src_data's channels");
  checkWindows(job, {op.kernelWidthCsc, op.kernelHeightCsc}, checker);
  addSteps(job, int64_t(op.kernelWidthCsc) * op.kernelHeightCsc, checker);
}

void planWinograd(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  planFeatures(job, checker);
  checker.requireEqual("kernel_width_csc", op.kernelWidthCsc, 4, "in Winograd mode");
  checker.requireEqual("kernel_height_csc", op.kernelHeightCsc, 4, "in Winograd mode");
  checker.requireEqual("kernel_channel_csc", op.kernelChannelCsc,
                       int64_t(job.source.paddedChannels()) * op.convStrideX * op.convStrideY,
                       "whole atoms of channels for each phase of the stride");
  checker.expectEqual("input_channel_csc", op.inputChannelCsc, op.kernelChannelCsc,
                      "the kernel's channels");
  if (job.output.width % 4 != 0 || job.output.height % 4 != 0)
    checker.fail("dst_data's width and height must be multiples of 4 in Winograd mode");
  if (job.output.width < 8 || job.output.height < 8)
    checker.warn("dst_data's width and height must be at least 8 in Winograd mode");
  for (const ConvAxis &axis : axesOf(job))
    checker.expectEqual(axis.farField, axis.farPad,
                        (axis.output + 4) * axis.stride - axis.nearPad - axis.input,
                        "to extend the input to the output + 4");
  checker.expectEqual("input_width_csc", op.inputWidthCsc, job.output.width + 4, "the output + 4");
  checker.expectEqual("input_height_csc", op.inputHeightCsc, job.output.height + 4,
                      "the output + 4");
  checker.requireMostlyUsed("src_data", job.source.packedBytes(),
                            int64_t(job.output.width + 4) * (job.output.height + 4) *
                                op.kernelChannelCsc * job.source.elementBytes);
  job.stepLanes.assign(op.kernelChannelCsc / 4, 64);
}

Cube imagePlane(const ConvJob &job, MemoryOffset start, int pixelBytes, int64_t lineStride) {
  Cube plane{CubeLayout::packed({job.input.width, job.input.height}, Precision::Int8, pixelBytes),
             start};
  plane.lineStride = lineStride;
  return plane;
}

void planImagePlanes(ConvJob &job, const PixelLayout &layout, const Checker &checker) {
  const ConvOp &op = job.op;
  if (op.inPrecision != layout.precision)
    checker.fail("in_precision is ", name(op.inPrecision), " but data_format ", name(op.dataFormat),
                 " has ", name(layout.precision), " pixels");
  const MemoryOffset start = checker.place("src_data", op.src);
  const int skipped = checker.details().pixelOffset;
  job.source = imagePlane(job, start, layout.firstPlaneBytes,
                          checker.stride("src_data.line_stride", op.src.lineStride));
  job.source.start.offset += skipped * layout.firstPlaneBytes;
  if (layout.secondPlaneBytes == 0)
    return;
  if (op.offsetU < -int64_t(maxMemoryBytes) || op.offsetU > int64_t(maxMemoryBytes))
    checker.fail("offset_u is out of bounds: it is ", op.offsetU);
  const std::optional<DataCube> &plane = checker.details().secondPlane;
  MemoryOffset second =
      plane ? checker.place("src_data's second plane", *plane)
            : MemoryOffset{start.memory, start.offset + checker.stride("offset_u", op.offsetU)};
  second.offset += skipped * layout.secondPlaneBytes % checker.config().atomBytes;
  job.secondPlane = imagePlane(job, second, layout.secondPlaneBytes,
                               checker.stride("in_line_uv_stride", op.inLineUvStride));
}

void planImage(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  const PixelLayout layout = pixelLayout(op.dataFormat);
  const int64_t perPixel = job.input.channels = layout.components.size();
  planImagePlanes(job, layout, checker);
  checker.requireEqual("kernel_width_csc", op.kernelWidthCsc, 1, "in image mode");
  checker.expectEqual("input_channel_csc", op.inputChannelCsc, perPixel, "the channels of a pixel");
  checker.expectEqual("src_data.channel", op.src.channel, perPixel, "the channels of a pixel");
  checker.expectRange("kernel_channel_csc", op.kernelChannelCsc, 1, 128);
  checker.expectMultiple("kernel_channel_csc", op.kernelChannelCsc, perPixel);
  checkWindows(job, {ceilDiv(op.kernelChannelCsc, perPixel), op.kernelHeightCsc}, checker);
  checkImageFaults(job, layout.firstPlaneBytes, checker);
  if (op.postExtension == 0)
    return addSteps(job, op.kernelHeightCsc, checker);

  const int joinedRows = 1 << op.postExtension, rowLanes = checker.config().atomicC / joinedRows;
  if (op.kernelChannelCsc > rowLanes)
    checker.fail("post_extension ", op.postExtension, " needs kernel_channel_csc <= ", rowLanes);
  if (op.convStrideX * perPixel > rowLanes)
    checker.warn("post_extension ", op.postExtension,
                 " needs conv_stride_x * channels <= ", rowLanes);
  for (int row = 0; row < op.kernelHeightCsc; row += joinedRows)
    job.stepLanes.push_back(std::min(joinedRows, op.kernelHeightCsc - row) * op.kernelChannelCsc);
}

void planWeights(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  const int64_t kernelBytes = job.kernelElements() * bytesOf(job.precision);
  const int64_t bytes = kernelBytes * job.output.channels, unit = checker.config().entryBytes;
  checker.requireModest("weight_data", bytes);
  checker.expectEqual("bytes_per_kernel", op.bytesPerKernel, kernelBytes, "the size of one kernel");
  job.groupKernels = checker.config().atomicK / bytesOf(job.precision);
  job.weights = {checker.place("weight_data", op.weights), bytes};
  if (op.weightFormat == WeightFormat::Uncompressed) {
    // NVIDIA's own files pad to 128 bytes even where the buffer's entries are smaller.
    if (op.weights.size < bytes || op.weights.size % unit != 0 ||
        op.weights.size > roundUp(bytes, 128))
      checker.expectEqual("weight_data.size", op.weights.size, roundUp(bytes, unit),
                          text("the size of all kernels rounded up to ", unit));
    return;
  }
  if (op.weights.size == 0)
    checker.fail("deadlock: weight_data.size is 0; weights that are all zero cannot be compressed");
  job.weights.runBytes = op.weights.size;
  job.mask = {checker.place("wmb_data", op.wmb), ceilDiv(bytes / bytesOf(job.precision), 8)};
  checker.expectEqual("wmb_data.size", op.wmb.size, roundUp(job.mask->runBytes, unit),
                      text("a bit for each weight, rounded up to ", unit, " bytes"));
}

void planOutput(ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  job.output = checker.shapeOf("dst_data", op.dst);
  job.output.batch = op.batch;
  checker.expectEqual("input_width_cmac", op.inputWidthCmac, op.dst.width, "dst_data's width");
  checker.expectEqual("input_height_cmac", op.inputHeightCmac, op.dst.height, "dst_data's height");
  const int atomBytes = checker.config().atomBytes;
  if (op.dst.width == 1 && op.dst.height == 1) {
    checker.requireEqual("dst_data.line_stride", op.dst.lineStride, atomBytes,
                         "or the firmware rejects a 1x1 output");
    if (checker.hasFirmware() && atomBytes != 8 && atomBytes != 32)
      checker.warn("the driver knows only atoms of 8 and 32 bytes, so with ", atomBytes,
                   " the firmware rejects a 1x1 output");
  } else if (op.batch > 1 && op.dst.height > 1) {
    // The accumulator pairs a batch's atoms by this stride, and the SDP by its own.
    checker.expectMultiple("in a batch, dst_data.line_stride", op.dst.lineStride, 2 * atomBytes);
  }
}

} // namespace

ConvJob planConv(const ConvOp &op, const Checker &checker) {
  checkCodes(op, checker);
  checkRegisters(op, checker);
  const bool isImage = op.dataFormat != PixelFormat::Feature;
  const bool isWinograd = op.convMode == ConvMode::Winograd;
  if (isImage && isWinograd)
    checker.fail("conv_mode is Winograd, which cannot read an image");
  if ((isImage || isWinograd) && (op.batch != 1 || op.dilationX != 1 || op.dilationY != 1))
    checker.fail("batch, dilation_x and dilation_y must be 1 in image and Winograd mode");

  ConvJob job{op,
              isImage      ? Mode::Image
              : isWinograd ? Mode::Winograd
                           : Mode::Direct,
              op.outPrecision, checker.shapeOf("src_data", op.src)};
  job.input.batch = op.batch;
  planOutput(job, checker);
  (isImage ? planImage : isWinograd ? planWinograd : planDirect)(job, checker);
  if (int64_t(op.kernelWidthCsc) * op.kernelHeightCsc > maxTaps)
    checker.fail("kernel_width_csc * kernel_height_csc is past the simulator's limit of ", maxTaps);
  planWeights(job, checker);
  return job;
}

} // namespace dlac::nvdla::sim
