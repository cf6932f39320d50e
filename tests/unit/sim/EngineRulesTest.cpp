// The rules of every engine but the convolution.
#include "benchmarks/sim/layers/RandomSdp.h"
#include "tests/unit/sim/Breaking.h"

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

constexpr Extent small{4, 4, 40};

/// X1 adds per channel, X2 works per layer, and Y multiplies per element before its LUT.
Draft sdpDraft(Precision precision = Int16, Extent extent = small) {
  Draft draft;
  const DataCube cube = draft.layOut(extent, precision);
  SdpOp op = plainSdp(draft.randomConstant(cube, precision), precision);
  op.x1 = {1, AluOp::Sum, StageType::Alu, OperandMode::PerChannel, Activation::None,
           0, 0,          precision};
  op.x2 = {1, AluOp::Sum, StageType::Both};
  op.y = {1, AluOp::Sum, StageType::Mul, OperandMode::PerElement, Activation::Lut, 0, 0, precision};
  op.x1Data = draft.constant(std::vector<uint8_t>(112));
  op.yData = draft.randomConstant(cube, precision);
  op.lutIndex = addRandomLut(draft, precision, 8);
  op.dst = draft.output(cube, precision);
  draft.addLayer({{op}});
  return draft;
}

TEST(SdpRules, ValuesMustFitTheirRegisters) {
  const Breaking<SdpOp> sdp(sdpDraft());
  sdp.warns("sdp 0: out_cvt.truncate is 64, outside", BY(it.outCvt.truncate = 64));
  sdp.warns("x1_op.truncate is 64, outside", BY(it.x1.truncate = 64));
  sdp.warns("x1_op.shift_value is 64, outside", BY(it.x1.shiftValue = 64));
  sdp.warns("x2_op.alu_operand is 40000, outside", BY(it.x2.aluOperand = 40000));
  sdp.warns("x2_op.mul_operand is -40000, outside", BY(it.x2.mulOperand = -40000));
  sdp.warns("y_op.mul_cvt.truncate is 64, outside", BY(it.y.mulCvt = {1, 64, 1}));
  sdp.fails("batch_num is 0, outside", BY(it.batchNum = 0));
  sdp.fails("x1_op.enable is 2", BY(it.x1.enable = 2));
  sdp.fails("x1_op.type is 4", BY(it.x1.type = StageType(4)));
  sdp.fails("x1_op.mode is 3", BY(it.x1.mode = OperandMode(3)));
  sdp.fails("x1_op.act is 4", BY(it.x1.act = Activation(4)));
  sdp.fails("x1_op.alu_type is 3", BY(it.x1.aluType = AluOp::Equal));
  sdp.fails("x1_op.precision is 3", BY(it.x1.precision = Precision(3)));
}

TEST(SdpRules, StagesDoOnlyWhatTheyCan) {
  const Breaking<SdpOp> sdp(sdpDraft());
  sdp.warns("y_op.act is relu, which this stage ignores", BY(it.y.act = Activation::Relu));
  sdp.warns("x1_op.act is lut, which this stage ignores", BY(it.x1.act = Activation::Lut));
  sdp.warns("x2_op.act is prelu, which needs a stage that only multiplies",
            BY(it.x2.act = Activation::Prelu));
  sdp.warns("x1_op.mode must be per_layer", BY(it.x1.type = StageType::None));
  sdp.warns("int16 data needs 16-bit operands", BY(it.x1.precision = Int8));
  sdp.warns("output 'tensor3' has bytes that were never written",
            BY(it.y.type = StageType::Alu; it.y.aluType = AluOp::Equal));
  const Breaking<HardwareConfig> config(sdpDraft());
  config.fails("needs the stage of x2_op", BY(it.hasSdpX2 = false));
  config.fails("needs the stage of y_op", BY(it.hasSdpY = false));
  config.fails("needs the SDP's LUT", BY(it.hasSdpLut = false));
}

TEST(SdpRules, CubesMustAgreeAndLieInside) {
  const Breaking<SdpOp> sdp(sdpDraft());
  sdp.warns("dst_data.width is 5 but must be 4", BY(++it.dst.width));
  sdp.warns("conv_mode is 1 but must be 0", BY(it.convMode = ConvMode::Winograd));
  sdp.warns("batch_num is 2 but must be 1", BY(it.batchNum = 2));
  sdp.warns("the padding of x1_data is out of bounds", BY(it.x1Data.offset = 32));
  sdp.warns("the padding of src_data is out of bounds",
            BY(it.dstPrecision = Int8; it.x1.enable = it.y.enable = 0));
  sdp.fails("x1_data is out of bounds", BY(it.x1Data.offset = 64));
  sdp.fails("y_data is out of bounds", BY(it.yData.surfStride *= 2));
  sdp.fails("dst_data is out of bounds", BY(it.dst.offset = 32));
  sdp.fails("the simulator's limit is 1073741824",
            BY(it.src = {it.src.type, it.src.address, 0, 0, 32, 8192, 8192}));
  const Breaking<SdpOp> vector(sdpDraft(Fp16, {1, 1, 40}));
  vector.warns("src_data.surf_stride is 64 but must be 32, since a 1x1 cube must be packed",
               BY(it.src.surfStride = 64));
  vector.warns("dst_data.surf_stride is 64 but must be 32", BY(it.dst.surfStride = 64));
  vector.fails("separate lines", BY(it.src = {it.src.type, it.src.address, 0, 0, 1, 8192, 16384}));
}

TEST(SdpRules, PrecisionsMeetThroughInt16) {
  Breaking<SdpOp>(sdpDraft(Fp16))
      .fails("fp16 reaches only through int16", BY(it.dstPrecision = Int8));
  Breaking<SdpOp>(sdpDraft(Int8))
      .warns("int8 in memory reaches only through int16",
             BY(it.dstPrecision = Fp16; it.src.channel = 32));
  Breaking<SdpOp>(convDraft(Int16), 1)
      .warns("int16 reaches only from memory", BY(it.dstPrecision = Int8));
}

TEST(SdpRules, AFusedSdpTakesWhatTheConvolutionGives) {
  const Breaking<SdpOp> sdp(convDraft(), 1);
  sdp.fails("src_precision is int16 but the convolution gives fp16", BY(it.srcPrecision = Int16));
  sdp.fails("ask for 1x32x7x8 but the convolution gives 1x32x8x8", BY(--it.src.height));
  sdp.warns("src_data.channel is 31 but must be 32", BY(--it.src.channel));
  sdp.warns("conv_mode is 1 but must be 0, the convolution's",
            BY(it.convMode = ConvMode::Winograd));
}

TEST(LutRules, TablesMustBeConsistent) {
  const Breaking<Lut> lut(sdpDraft());
  lut.warns("the LUT's linear_only_end is", BY(++it.lo.end));
  // No float holds these.
  auto placeAt = [](Lut &table, int64_t start, int64_t end) {
    table.lo.offset = 0, table.lo.start = start, table.lo.end = end;
  };
  lut.allows(BY(placeAt(it, (1 << 25) - 255, (1 << 25) + 1)));
  lut.warns("is 33554689 but must be 33554688", BY(placeAt(it, 1 << 25, (1 << 25) + 257)));
  lut.warns("the LUT's linear_exp_end is",
            BY(it.method = LutMethod::Linear; it.le.end = it.le.start));
  lut.warns("the LUT's linear_only_start is 4294967296, outside",
            BY(it.lo.start = int64_t(1) << 32));
  lut.warns("linear_exp_underflow_slope.shifter is 16, outside",
            BY(it.le.underflowSlope.shifter = 16));
  lut.warns("linear_only_overflow_slope.shifter is -17, outside",
            BY(it.lo.overflowSlope.shifter = -17));
  lut.fails("the LUT's method is 2", BY(it.method = LutMethod(2)));
  lut.fails("a priority of the LUT is 2", BY(it.hybridPriority = LutChoice(2)));
  const Breaking<SdpOp> sdp(sdpDraft());
  sdp.fails("lut_index is 1, out of bounds", BY(it.lutIndex = 1));
  sdp.warns("whichever was loaded last", BY(it.lutIndex = none));
}

/// A padded 3x3 average, `width` columns wide.
Draft poolDraft(Precision precision, int width, bool isFused = false) {
  Draft draft;
  PdpOp op = pool(draft, precision, {width, 3, 1, 1, 1}, same3x3, 8);
  op.poolMode = PoolMode::Average;
  op.dst = draft.output(op.dst, precision);
  SdpOp sdp = plainSdp(draft.randomConstant(draft.layOut(extentOf(op.src), precision), precision),
                       precision);
  sdp.dst = op.src;
  if (width > 32)
    splitPool(op, 32);
  op.src = isFused ? op.src : sdp.src;
  draft.addLayer(isFused ? std::vector<Operation>{{sdp}, {op}} : std::vector<Operation>{{op}});
  return draft;
}

TEST(PdpRules, WindowsMustCoverTheInputExactly) {
  const Breaking<PdpOp> pdp(poolDraft(Int8, 8));
  pdp.fails("pdp 0: pool_width is 8, outside", BY(it.poolWidth = 8));
  pdp.fails("stride_y is 9, outside", BY(it.strideY = 9));
  pdp.fails("pool_mode is 3", BY(it.poolMode = PoolMode(3)));
  pdp.fails("split_num is 0, outside", BY(it.splitNum = 0));
  pdp.fails("a window lies wholly in the padding", BY(it.padLeft = 3));
  pdp.fails("deadlock: pad_bottom is 0, but the last window needs 1", BY(it.padBottom = 0));
  pdp.warns("pad_right is 2 but must be 1", BY(it.padRight = 2));
  pdp.warns("dst_data.channel is 9 but must be 8", BY(++it.dst.channel));
  pdp.warns("padding_value[2] is 1 but must be 0", BY(it.paddingValue[2] = 1));
  pdp.warns("padding_value[0] is 128, outside", BY(it.paddingValue[0] = 128));
  Breaking<PdpOp>(poolDraft(Fp16, 8)).fails("must be 0 in fp16", BY(it.paddingValue[0] = 1));
  Breaking<HardwareConfig>(poolDraft(Fp16, 8)).fails("needs a PDP", BY(it.hasPdp = false));
}

TEST(PdpRules, WidePoolingMustBeSplit) {
  const Breaking<PdpOp> pdp(poolDraft(Fp16, 96));
  pdp.warns("dst_data.width is 96, which overflows the line buffer's 32 columns",
            BY(it.splitNum = 1));
  pdp.warns("partial_width_mid is 33, which overflows", BY(++it.partialWidthMid));
  pdp.warns("partial_in_width_first is 34 but must be 33", BY(++it.partialInWidthFirst));
  pdp.warns("partial_in_width_last is 1025, outside", BY(it.partialInWidthLast = 1025));
  pdp.warns("partial_width_last is 0, outside", BY(it.partialWidthLast = 0));
  pdp.warns("dst_data.width is 96 but must be 128, the sum", BY(++it.splitNum));
  pdp.warns("split_num is 65, outside", BY(it.splitNum = 65));
}

TEST(PdpRules, AFusedPdpTakesWhatTheSdpGives) {
  const Breaking<PdpOp> pdp(poolDraft(Fp16, 8, true), 1);
  pdp.fails("input on the fly cannot be split", BY(it.splitNum = 2));
  pdp.fails("asks for fp16 1x9x8x8 but the SDP gives fp16 1x8x8x8", BY(++it.src.channel));
  const Breaking<SdpOp> sdp(poolDraft(Fp16, 8, true));
  sdp.fails("must equal src_precision before a PDP", BY(it.dstPrecision = Int16));
  sdp.fails("gives the PDP nothing", BY(it.y = {1, AluOp::Equal, StageType::Alu}));
}

TEST(CdpRules, FieldsMustFit) {
  Draft draft;
  const DataCube cube = draft.layOut(small, Int8);
  draft.addLayer({{CdpOp{.inPrecision = Int8,
                         .outPrecision = Int8,
                         .lutIndex = addRandomLut(draft, Int8, 14),
                         .src = draft.randomConstant(cube, Int8),
                         .dst = draft.output(cube, Int8)}}});
  const Breaking<CdpOp> cdp(draft);
  cdp.fails("cdp 0: local_size is 4", BY(it.localSize = 4));
  cdp.fails("out_precision must equal in_precision", BY(it.outPrecision = Int16));
  cdp.warns("in_cvt.offset is 128, outside", BY(it.inCvt.offset = 128));
  cdp.warns("in_cvt.truncate is 32, outside", BY(it.inCvt.truncate = 32));
  cdp.warns("out_cvt.offset is 16777216, outside", BY(it.outCvt.offset = 1 << 24));
  cdp.warns("out_cvt.truncate is 64, outside", BY(it.outCvt.truncate = 64));
  cdp.warns("dst_data.height is 5 but must be 4", BY(++it.dst.height));
  Breaking<HardwareConfig>(draft).fails("needs a CDP", BY(it.hasCdp = false));
}

TEST(RubikRules, ShapesFollowFromTheStrides) {
  Draft draft;
  draft.addLayer({{RubikOp{RubikMode::Contract, Fp16, 2, 2,
                           draft.randomConstant(draft.layOut({4, 4, 64}, Fp16), Fp16),
                           draft.output(draft.layOut({8, 8, 16}, Fp16), Fp16)}}});
  const Breaking<RubikOp> rubik(draft);
  rubik.fails("rubik 0: mode is 3", BY(it.mode = RubikMode(3)));
  rubik.fails("stride_x is 0, outside", BY(it.strideX = 0));
  rubik.fails("plane_stride is 0", BY(it.mode = RubikMode::Merge));
  rubik.warns("stride_y is 33, outside",
              BY(it.strideY = 33; it.src.surfStride = it.dst.lineStride = 0));
  rubik.warns("dst_data.width is 9 but must be 8", BY(++it.dst.width));
  rubik.warns("src_data.channel is 60 but must be 64", BY(it.src.channel = 60));
  rubik.warns("dst_data.plane_stride is 1, which is misaligned",
              BY(it.mode = RubikMode::Split; it.dst.planeStride = 1));
  Breaking<HardwareConfig>(draft).fails("needs Rubik", BY(it.hasRubik = false));
}

TEST(BdmaRules, TransfersMustSuitTheFirmware) {
  Draft draft;
  BdmaOp op{.numTransfers = 1};
  op.transfers[0] = {draft.randomConstant({.size = 256}, Int8).address,
                     draft.scratch({.size = 256}).address,
                     64,
                     2,
                     64,
                     64,
                     2,
                     128,
                     128};
  draft.addLayer({{op}});
  const Breaking<BdmaOp> bdma(draft);
  bdma.fails("bdma 0: num_transfers is 21", BY(it.numTransfers = 21));
  bdma.fails("line_size is 48", BY(it.transfers[0].lineSize = 48));
  bdma.fails("line_repeat is 8193, outside", BY(it.transfers[0].lineRepeat = 8193));
  bdma.fails("source_line and source_surface must span", BY(it.transfers[0].sourceLine = 32));
  bdma.fails("destination is out of bounds", BY(it.transfers[0].destinationSurface = 256));
  bdma.warns("source_surface is 129, which is misaligned", BY(++it.transfers[0].sourceSurface));
  Breaking<HardwareConfig>(draft).fails("needs BDMA", BY(it.hasBdma = false));
}

TEST(EmuRules, SoftmaxTakesOnlyAPackedVector) {
  Draft draft;
  const DataCube cube = draft.layOut({1, 1, 40}, Fp16);
  auto buffer = [&](int16_t address) {
    return EmuBuffer{address, 0, cube.size, EmuFormat::Fp16, 1, 1, 40, 32, 32};
  };
  draft.emuOperations = {{.src = buffer(draft.randomConstant(cube, Fp16).address),
                          .dst = buffer(draft.output(cube, Fp16).address)}};
  const Breaking<EmuOp> emu(draft);
  emu.warns("softmax 0: src_data must be a packed 1x1 cube", BY(it.src.width = 2));
  emu.warns("dst_data must be a packed 1x1 cube", BY(it.dst.surfStride = 64));
  emu.fails("op_type is 2", BY(it.kind = EmuKind(2)));
  emu.fails("must be equal, and int8 or fp16", BY(it.dst.format = EmuFormat::Int8));
  emu.fails("channel of 0", BY(it.src.channel = 0));
  emu.fails("dst_data is out of bounds", BY(it.dst.offset = 18));
}

} // namespace
} // namespace dlac::nvdla::sim
