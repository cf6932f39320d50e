#include "tests/unit/sim/Breaking.h"

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

Draft draftOf(const std::function<ConvOp(Draft &)> &make) {
  Draft draft;
  addConv(draft, make(draft));
  return draft;
}

Draft imageDraft(PixelFormat format = PixelFormat::A8B8G8R8) {
  return draftOf([&](Draft &d) { return imageConv(d, {Int8, {4, 5}, same3x3, 0, 8}, format); });
}

Draft compressedDraft(ConvShape shape = {Fp16, same3x3, same3x3, 32, 32}) {
  return draftOf([&](Draft &d) {
    ConvOp op = directConv(d, shape);
    compressWeights(d, op);
    return op;
  });
}

Draft batchDraft() {
  return draftOf([](Draft &d) { return directConv(d, {Fp16, same3x3, same3x3, 16, 16, 2}); });
}

TEST(ConvRules, MessagesNameTheOperationTheFieldAndTheRule) {
  Breaking<ConvOp>(convDraft())
      .warns("task 0, conv 0: fetch_grain is 0, outside its register's range 1..4096",
             BY(it.fetchGrain = 0));
}

TEST(ConvRules, ValuesMustFitTheirRegisters) {
  const Breaking<ConvOp> conv(convDraft());
  conv.warns("conv_stride_x is 9, outside", BY(it.convStrideX = 9));
  conv.warns("conv_stride_y is 9, outside", BY(it.convStrideY = 9));
  conv.warns("dilation_x is 33, outside", BY(it.dilationX = 33));
  conv.warns("dilation_y is 33, outside", BY(it.dilationY = 33));
  conv.warns("pad_x_left is 32, outside", BY(it.padXLeft = 32));
  conv.warns("pad_y_top is 32, outside", BY(it.padYTop = 32));
  conv.warns("pad_x_right is 64, outside", BY(it.padXRight = 64));
  conv.warns("pad_y_bottom is 64, outside", BY(it.padYBottom = 64));
  conv.warns("bytes_per_kernel is 262145, outside", BY(it.bytesPerKernel = 262145));
  conv.warns("entry_per_slice is 4097, outside", BY(it.entryPerSlice = 4097));
  conv.warns("out_cvt.truncate is 32, outside", BY(it.outCvt.truncate = 32));
  conv.warns("pra_truncate is 4, outside", BY(it.praTruncate = 4));
  conv.warns("pixel_override is 2, outside", BY(it.pixelOverride = PixelSign(2)));
  conv.warns("skip_data_rls is 2, outside", BY(it.skipDataRls = 2));
  conv.warns("in_cvt.offset is 40000, outside", BY(it.inCvt = {1, 0, 1, 40000}));
  conv.warns("in_cvt.truncate is 64, outside", BY(it.inCvt = {1, 64, 1}));
  conv.fails("batch is 0, outside", BY(it.batch = 0));
  conv.fails("dilation_x is 0, outside", BY(it.dilationX = 0));
  conv.fails("kernel_channel_csc is 0, outside", BY(it.kernelChannelCsc = 0));
  conv.fails("data_bank is 0, outside", BY(it.dataBank = 0));
}

TEST(ConvRules, SizesMustFitTheirRegisters) {
  const Breaking<Draft> second(convDraft());
  auto adding = [](ConvShape shape) { return [=](Draft &d) { addConv(d, directConv(d, shape)); }; };
  second.warns("conv 2: kernel_width_csc is 33, outside", adding({Fp16, {2, 33}}));
  second.warns("conv 2: kernel_height_csc is 33, outside", adding({Fp16, {}, {2, 33}}));
  second.warns("conv 2: batch is 33, outside", adding({Fp16, {2}, {}, 1, 1, 33}));
  second.warns("conv 2: src_data.channel is 8193, outside", adding({Int8, {}, {}, 8193}));
  second.warns(
      "src_data.height is 3841, outside",
      BY(ConvOp op = directConv(it, {Fp16, {}, {3841}}); op.weightBank = 1; addConv(it, op)));
}

TEST(ConvRules, CodesMustBeKnown) {
  const Breaking<ConvOp> conv(convDraft());
  conv.fails("conv_mode is 2, but its codes end at 1", BY(it.convMode = ConvMode(2)));
  conv.fails("data_format is 37", BY(it.dataFormat = PixelFormat::FeatureX8));
  conv.fails("weight_format is 2", BY(it.weightFormat = WeightFormat(2)));
  conv.fails("pixel_mapping is 1", BY(it.pixelMapping = 1));
  conv.fails("mean_format is 2", BY(it.meanFormat = 2));
  conv.fails("post_extension is 3", BY(it.postExtension = 3));
  conv.fails("out_precision is 3", BY(it.outPrecision = Precision(3)));
  conv.fails("differs from out_precision", BY(it.inPrecision = Int8));
  conv.fails("out_cvt must have scale 1", BY(it.outCvt.scale = 2));
}

TEST(ConvRules, SizesMustAgree) {
  const Breaking<ConvOp> conv(convDraft());
  conv.warns("pad_x_right is 2 but must be 1", BY(it.padXRight = 2));
  conv.warns("pad_y_bottom is 0 but must be 1", BY(it.padYBottom = 0));
  conv.warns("must be less than the kernel's size 3", BY(it.padXLeft = 3));
  conv.warns("input_width_csc is 7 but must be 8", BY(it.inputWidthCsc = 7));
  conv.warns("input_height_csc is 7 but must be 8", BY(it.inputHeightCsc = 7));
  conv.warns("input_channel_csc is 31 but must be 32", BY(it.inputChannelCsc = 31));
  conv.warns("kernel_channel_csc is 31 but must be 32", BY(it.kernelChannelCsc = 31));
  conv.fails("kernel_channel_csc is 33 but must be 32", BY(it.kernelChannelCsc = 33));
  conv.warns("input_width_cmac is 7 but must be 8", BY(it.inputWidthCmac = 7));
  conv.warns("input_height_cmac is 7 but must be 8", BY(it.inputHeightCmac = 7));
  conv.warns("bytes_per_kernel is 100 but must be 576", BY(it.bytesPerKernel = 100));
  conv.warns("weight_data.size is 128 but must be 18432", BY(it.weights.size = 128));
  conv.warns("post_extension is 1 but must be 0", BY(it.postExtension = 1));
  conv.fails("dst_data.line_stride is 256 but must be 32", BY(it.dst.width = it.dst.height = 1));
  conv.fails("cannot fit the convolution buffer", BY(it.kernelWidthCsc = it.kernelHeightCsc = 300));
}

TEST(ConvRules, AddressesMustBeAlignedAndInside) {
  const Breaking<ConvOp> conv(convDraft());
  conv.warns("the address of weight_data is 16, which is misaligned", BY(it.weights.offset = 16));
  conv.warns("src_data.line_stride is 257, which is misaligned", BY(++it.src.lineStride));
  conv.warns("src_data.surf_stride is 2049, which is misaligned", BY(++it.src.surfStride));
  conv.warns("src_data is in SRAM", BY(it.src.type = Location::Sram));
  conv.warns("the padding of weight_data is out of bounds", BY(it.weights.size += 128));
  conv.fails("src_data is out of bounds: it spans bytes 32..4127 of memory 0, which has 4096",
             BY(it.src.offset = 32));
  conv.fails("weight_data is out of bounds", BY(it.weights.offset = 32));
  conv.fails("weight_data.address is 99", BY(it.weights.address = 99));
  conv.fails("weight_data.type is 2", BY(it.weights.type = Location::OnTheFly));
}

TEST(ConvRules, BatchesMustBeAligned) {
  const Breaking<ConvOp> conv(batchDraft());
  conv.warns("batch_stride is 2049, which is misaligned", BY(++it.batchStride));
  conv.warns("in a batch, dst_data.line_stride is 288", BY(it.dst.lineStride += 32));
  const Breaking<SdpOp> sdp(batchDraft(), 1);
  sdp.warns("in a batch, dst_data.line_stride is 224", BY(it.dst.lineStride -= 32));
  sdp.warns("in a batch, dst_data.surf_stride is 2080", BY(it.dst.surfStride += 32));
  sdp.warns("batch_stride is 2016, which is misaligned", BY(it.batchStride -= 32));
  sdp.warns("in a batch, the address of dst_data is 32",
            BY(it.dst.offset = 32; it.batchStride -= 64));
}

TEST(ConvRules, BanksMustHoldTheOperands) {
  const Breaking<ConvOp> conv(draftOf([](Draft &d) {
    return directConv(d, {Fp16, {9, 4}, {9, 4}, 128, 16});
  }));
  conv.warns("data_bank + weight_bank is 17, which overflows the 16 banks", BY(it.weightBank = 15));
  conv.warns("entry_per_slice is 25 but must be 24", BY(++it.entryPerSlice));
  conv.warns("release is 1 but must be 12", BY(it.release = 1));
  conv.warns("weight_bank is 2 but must hold one group of kernels, 65536 bytes, and 128 more",
             BY(it.weightBank = 2));
  conv.fails("deadlock: weight_bank is 1", BY(it.weightBank = 1));
  conv.fails("deadlock: data_bank is 1", BY(it.dataBank = 1));
}

TEST(ConvRules, WinogradHasItsOwnGeometry) {
  const Breaking<ConvOp> conv(winogradDraft());
  conv.fails("kernel_width_csc is 3 but must be 4", BY(it.kernelWidthCsc = 3));
  conv.fails("kernel_height_csc is 3 but must be 4", BY(it.kernelHeightCsc = 3));
  conv.fails("kernel_channel_csc is 12 but must be 16", BY(it.kernelChannelCsc = 12));
  conv.fails("must be multiples of 4", BY(it.dst.width = 6));
  conv.fails("dilation_y must be 1", BY(it.dilationY = 2));
  conv.warns("pad_x_right is 0 but must be 2", BY(it.padXRight = 0));
  conv.warns("input_width_csc is 10 but must be 12", BY(it.inputWidthCsc = 10));
  conv.warns("input_height_csc is 10 but must be 12", BY(it.inputHeightCsc = 10));
  conv.warns("input_channel_csc is 12 but must be 16", BY(it.inputChannelCsc = 12));
  Breaking<Draft>(winogradDraft()).warns("must be at least 8", BY(it = winogradDraft(4)));
}

TEST(ConvRules, ImageModeHasItsOwnGeometry) {
  const Breaking<ConvOp> conv(imageDraft());
  conv.fails("cannot read an image", BY(it.convMode = ConvMode::Winograd));
  conv.fails("kernel_width_csc is 5 but must be 1", BY(it.kernelWidthCsc = 5));
  conv.fails("data_format R16_F has fp16 pixels", BY(it.dataFormat = PixelFormat::R16_F));
  conv.fails("post_extension 2 needs kernel_channel_csc <= 16", BY(it.postExtension = 2));
  conv.warns("needs conv_stride_x * channels <= 16",
             BY(it.postExtension = 2; it.kernelChannelCsc = 16; it.convStrideX = 5));
  conv.warns("input_channel_csc is 3 but must be 4", BY(it.inputChannelCsc = 3));
  conv.warns("src_data.channel is 3 but must be 4", BY(it.src.channel = 3));
  conv.warns("kernel_channel_csc is 19, which is misaligned", BY(it.kernelChannelCsc = 19));
  conv.warns("kernel_channel_csc is 132, outside",
             BY(it.kernelChannelCsc = 132; it.kernelHeightCsc = it.dst.channel = 1));
  const Breaking<ConvOp> planar(imageDraft(PixelFormat::Y8_U8V8));
  planar.fails("second plane is out of bounds", BY(it.offsetU = -32));
  planar.fails("offset_u is out of bounds", BY(it.offsetU = INT64_MIN));
  planar.warns("in_line_uv_stride is 65, which is misaligned", BY(++it.inLineUvStride));
}

TEST(ConvRules, CompressedBuffersMustAgree) {
  const Breaking<ConvOp> conv(compressedDraft());
  conv.warns("overflows the 15 banks beside the mask's", BY(++it.weightBank));
  conv.warns("wmb_data.size is 128 but must be 1152", BY(it.wmb.size = 128));
  conv.warns("the padding of wmb_data is out of bounds", BY(it.wmb.size += 128));
  conv.warns("the bytes that the mask keeps, rounded up to 128", BY(it.weights.size -= 128));
  conv.warns("wgs_data[0] is 0 but must be", BY(it.wgs.offset = 32));
  conv.fails("deadlock: weight_data.size is 0", BY(it.weights.size = 0));
  const Breaking<Draft> draft(compressedDraft());
  draft.warns("for one group, which overflows its bank",
              BY(it = compressedDraft({Int8, {}, {}, 8192, 32})));
  Breaking<ConvOp>(compressedDraft({Int8, {}, {}, 4096, 96}))
      .warns("keeps a mask of 49152 bytes", BY(it.skipWeightRls = 1));
}

Draft reusingDraft() {
  Draft draft;
  ConvOp first = directConv(draft, {Fp16, same3x3, same3x3, 64, 32}), second = first;
  first.skipDataRls = first.skipWeightRls = second.dataReuse = second.weightReuse = 1;
  addConv(draft, first);
  addConv(draft, second);
  return draft;
}

TEST(ConvRules, ReuseNeedsWhatTheLastConvolutionKept) {
  const Breaking<ConvOp> first(reusingDraft(), 0), second(reusingDraft(), 2);
  first.warns("conv 2: data_reuse asks for what is no longer in the buffer",
              BY(it.skipDataRls = 0));
  first.warns("conv 2: weight_reuse asks for what is no longer in the buffer",
              BY(it.skipWeightRls = 0));
  first.warns("skip_weight_rls keeps 36864 bytes of weights, which overflow",
              BY(it.weightBank = 1));
  second.warns("the banks, the mode or the size changed", BY(--it.weightBank));
  second.warns("data_reuse asks for what is no longer in the buffer: the banks", BY(++it.dataBank));
  second.warns("skip_data_rls is never released", BY(it.dataReuse = 0));
  second.warns("the buffer holds data from another address", BY(it.src.offset = 32));
  second.warns("the buffer holds weights from another address", BY(it.weights.offset = 32));
  second.warns("the last convolution must clear", BY(it.skipWeightRls = 1));
}

TEST(ConvRules, BanksChangeOnlyAfterTheLastConvolutionHasCompleted) {
  Draft draft = convDraft();
  addConv(draft, draft.op<ConvOp>(0));
  Breaking<ConvOp>(draft, 2).allows(BY(--it.weightBank));

  for (Engine engine : {Engine::Conv, Engine::Sdp})
    draft.operations[1].consumer(engine).event = Event::Enabled;
  const Breaking<ConvOp> overlapping(draft, 2);
  overlapping.warns("conv 2: data_bank and weight_bank change from 1 and 14 to 1 and 13 while",
                    BY(--it.weightBank));
  overlapping.warns("to 2 and 14 while the last convolution may still run", BY(++it.dataBank));

  draft.operations[0].consumer(Engine::Conv).event = Event::WeightsFetched;
  Breaking<ConvOp>(draft, 2).warns("may still run", BY(--it.weightBank));
  draft.operations[0].consumer(Engine::Conv).event = Event::Completed;
  Breaking<ConvOp>(draft, 2).allows(BY(--it.weightBank));
}

TEST(ConvRules, TheConfigurationMustHaveTheMode) {
  Breaking<HardwareConfig>(convDraft())
      .fails("needs fp16 for out_precision", BY(it.hasFp16 = false));
  Breaking<HardwareConfig>(convDraft(Int16)).fails("needs int16", BY(it.hasInt16 = false));
  Breaking<HardwareConfig>(winogradDraft()).fails("needs Winograd", BY(it.hasWinograd = false));
  Breaking<HardwareConfig>(compressedDraft())
      .fails("needs weight compression", BY(it.hasCompression = false));
  Breaking<HardwareConfig>(batchDraft()).fails("needs batches", BY(it.hasBatch = false));
}

} // namespace
} // namespace dlac::nvdla::sim
