// The engines that turn one cube into another, and the LUT.
#include "nvdla-sim/math/Integer.h"
#include "nvdla-sim/registers/Decoder.h"

namespace dlac::nvdla::sim {
namespace {

void checkPdpRdma(const Registers &pdp, const Registers &rdma, const PdpOp &op,
                  const Decoder &decoder) {
  for (StringRef name :
       {"D_DATA_CUBE_IN_WIDTH", "D_DATA_CUBE_IN_HEIGHT", "D_DATA_CUBE_IN_CHANNEL", "D_DATA_FORMAT"})
    decoder.requireSame(rdma, pdp, name);
  decoder.requireSame(rdma, "split_num", rdma.get("D_OPERATION_MODE_CFG"), pdp, op.splitNum - 1);
  if (op.splitNum == 1)
    return;
  constexpr uint32_t firstAndLast = 0xfffff;
  decoder.requireSame(rdma, pdp, "D_PARTIAL_WIDTH_IN", op.splitNum > 2 ? UINT32_MAX : firstAndLast);
  decoder.requireSame(rdma, "kernel_width", rdma.get("D_POOLING_KERNEL_CFG", 0, 4), pdp,
                      op.poolWidth);
  decoder.requireSame(rdma, "kernel_stride_width", rdma.get("D_POOLING_KERNEL_CFG", 4), pdp,
                      op.strideX - 1);
}

void decodeSplit(PdpOp &op, const Registers &pdp, const Decoder &decoder) {
  const uint32_t parts = pdp.count("D_OPERATION_MODE_CFG", 8);
  if (parts > UINT8_MAX)
    decoder.checker().fail("a split into ", parts, " parts is not simulated");
  op.splitNum = parts;
  auto widths = [&](StringRef name) {
    return std::tuple(pdp.count(name, 0, 10), pdp.count(name, 10, 10), pdp.count(name, 20, 10));
  };
  std::tie(op.partialInWidthFirst, op.partialInWidthLast, op.partialInWidthMid) =
      widths("D_PARTIAL_WIDTH_IN");
  std::tie(op.partialWidthFirst, op.partialWidthLast, op.partialWidthMid) =
      widths("D_PARTIAL_WIDTH_OUT");
}

void decodePoolWindow(PdpOp &op, const Registers &pdp, const Decoder &decoder) {
  op.poolWidth = pdp.get("D_POOLING_KERNEL_CFG", 0, 4);
  op.poolHeight = pdp.get("D_POOLING_KERNEL_CFG", 8, 4);
  op.strideX = pdp.count("D_POOLING_KERNEL_CFG", 16, 4);
  op.strideY = pdp.count("D_POOLING_KERNEL_CFG", 20, 4);
  op.padLeft = pdp.get("D_POOLING_PADDING_CFG", 0, 3);
  op.padTop = pdp.get("D_POOLING_PADDING_CFG", 4, 3);
  op.padRight = pdp.get("D_POOLING_PADDING_CFG", 8, 3);
  op.padBottom = pdp.get("D_POOLING_PADDING_CFG", 12, 3);
  decoder.details().reciprocals = {pdp.get("D_RECIP_KERNEL_WIDTH"),
                                   pdp.get("D_RECIP_KERNEL_HEIGHT")};
  if (op.poolMode == PoolMode::Average && pdp.get("D_POOLING_PADDING_CFG") != 0)
    for (size_t i = 0; i < op.paddingValue.size(); ++i)
      op.paddingValue[i] = signExtend(pdp.get(text("D_POOLING_PADDING_VALUE_", i + 1, "_CFG")), 19);
}

void decodeTable(auto &table, const Registers &registers, StringRef name, int offsetBit) {
  auto edge = [&](StringRef which) -> int64_t {
    const std::string low = text("S_LUT_", name, which);
    if (registers.block() == Block::Sdp)
      return int32_t(registers.get(low));
    return signExtend(int64_t(registers.get(low + "_HIGH")) << 32 | registers.get(low + "_LOW"),
                      38);
  };
  auto slope = [&](int half) -> LutSlope {
    return {int16_t(registers.get(text("S_LUT_", name, "_SLOPE_SCALE"), 16 * half)),
            int8_t(signExtend(registers.get(text("S_LUT_", name, "_SLOPE_SHIFT"), 5 * half), 5))};
  };
  table.offset = int8_t(registers.get("S_LUT_INFO", offsetBit));
  table.start = edge("_START");
  table.end = edge("_END");
  table.underflowSlope = slope(0);
  table.overflowSlope = slope(1);
}

/// The hardware takes two products of other registers from the driver.
void decodeContract(RubikOp &op, const Registers &rubik, const Decoder &decoder) {
  op.strideX = rubik.count("D_DECONV_STRIDE");
  op.strideY = rubik.count("D_DECONV_STRIDE", 16);
  setShape(op.dst, op.src.width * op.strideX, op.src.height * op.strideY,
           rubik.count("D_DATAOUT_SIZE_1"));
  const Checker checker = decoder.checker();
  const uint32_t surfaces = ceilDiv(op.dst.channel, checker.atomChannels(op.precision));
  checker.requireEqual("RBK.D_CONTRACT_STRIDE_0", rubik.get("D_CONTRACT_STRIDE_0"),
                       surfaces * op.src.surfStride, "the input's bytes for one phase");
  checker.requireEqual("RBK.D_CONTRACT_STRIDE_1", rubik.get("D_CONTRACT_STRIDE_1"),
                       op.strideY * op.dst.lineStride, "the output's bytes for one input line");
}

} // namespace

bool pdpReadsOnTheFly(const Registers &pdp) {
  return !pdp.flag("D_OPERATION_MODE_CFG", 4);
}

PdpOp decodePdp(const Registers &pdp, const Registers *rdma, const Decoder &decoder) {
  PdpOp op;
  op.poolMode = PoolMode(pdp.get("D_OPERATION_MODE_CFG", 0, 2));
  op.precision = Precision(pdp.get("D_DATA_FORMAT"));
  decodeSplit(op, pdp, decoder);
  decodePoolWindow(op, pdp, decoder);
  op.src.type = Location::OnTheFly;
  if (rdma) {
    checkPdpRdma(pdp, *rdma, op, decoder);
    decoder.requireNansKept(pdp, pdp.flag("D_NAN_FLUSH_TO_ZERO"), op.precision);
    op.src = decoder.stridedCube(*rdma, "D_SRC", rdma->flag("D_SRC_RAM_CFG"));
  }
  op.dst = decoder.stridedCube(pdp, "D_DST", pdp.flag("D_DST_RAM_CFG"));
  for (const auto &[cube, side] :
       {std::pair(&op.src, "D_DATA_CUBE_IN_"), {&op.dst, "D_DATA_CUBE_OUT_"}})
    setShape(*cube, pdp.count(text(side, "WIDTH")), pdp.count(text(side, "HEIGHT")),
             pdp.count(text(side, "CHANNEL")));
  return op;
}

CdpOp decodeCdp(const Registers &cdp, const Registers &rdma, const Decoder &decoder) {
  decoder.requireSame(rdma, cdp, "D_DATA_FORMAT");
  const auto precision = Precision(cdp.get("D_DATA_FORMAT"));
  decoder.requireNansKept(cdp, cdp.flag("D_NAN_FLUSH_TO_ZERO"), precision);
  auto converter = [&](StringRef side, int offsetBits) -> Converter {
    return {int16_t(cdp.get(text(side, "_SCALE"))), uint8_t(cdp.get(text(side, "_SHIFTER"))), 1,
            int32_t(signExtend(cdp.get(text(side, "_OFFSET")), offsetBits))};
  };
  const bool isInt8 = precision == Precision::Int8;
  CdpOp op{.inPrecision = precision,
           .outPrecision = precision,
           .lutIndex = 0,
           .inCvt = converter("D_DATIN", isInt8 ? 8 : 16),
           .outCvt = converter("D_DATOUT", isInt8 ? 25 : 32),
           .localSize = uint8_t(3 + 2 * cdp.get("D_LRN_CFG")),
           .bypassSqsum = cdp.flag("D_FUNC_BYPASS"),
           .bypassOutMul = cdp.flag("D_FUNC_BYPASS", 1),
           .src = decoder.stridedCube(rdma, "D_SRC", rdma.flag("D_SRC_DMA_CFG")),
           .dst = decoder.stridedCube(cdp, "D_DST", cdp.flag("D_DST_DMA_CFG"))};
  for (DataCube *cube : {&op.src, &op.dst})
    setShape(*cube, rdma.count("D_DATA_CUBE_WIDTH"), rdma.count("D_DATA_CUBE_HEIGHT"),
             rdma.count("D_DATA_CUBE_CHANNEL"));
  return op;
}

Lut decodeLut(const BlockRegisters &block) {
  const Registers &registers = block.single;
  Lut lut = block.tables;
  lut.method = LutMethod(registers.flag("S_LUT_CFG"));
  lut.underflowPriority = LutChoice(registers.flag("S_LUT_CFG", 4));
  lut.overflowPriority = LutChoice(registers.flag("S_LUT_CFG", 5));
  lut.hybridPriority = LutChoice(registers.flag("S_LUT_CFG", 6));
  decodeTable(lut.le, registers, "LE", lut.method == LutMethod::Linear ? 8 : 0);
  decodeTable(lut.lo, registers, "LO", 16);
  return lut;
}

RubikOp decodeRubik(const Registers &rubik, const Decoder &decoder) {
  RubikOp op{RubikMode(rubik.get("D_MISC_CFG", 0, 2)), Precision(rubik.get("D_MISC_CFG", 8, 2))};
  auto cube = [&](StringRef side) {
    DataCube cube =
        decoder.cubeAt(rubik, text(side, "_ADDR_LOW"), rubik.flag(text(side, "_RAM_TYPE")));
    setShape(cube, rubik.count("D_DATAIN_SIZE_0"), rubik.count("D_DATAIN_SIZE_0", 16),
             rubik.count("D_DATAIN_SIZE_1"));
    cube.lineStride = rubik.get(text(side, "_LINE_STRIDE"));
    cube.surfStride = rubik.get(text(side, "_SURF_STRIDE"));
    cube.planeStride = rubik.get(text(side, "_PLANAR_STRIDE"));
    return cube;
  };
  op.src = cube("D_DAIN");
  op.dst = cube("D_DAOUT");
  if (op.mode == RubikMode::Contract)
    decodeContract(op, rubik, decoder);
  return op;
}

BdmaOp decodeBdma(ArrayRef<Registers> transfers, const Decoder &decoder) {
  BdmaOp op;
  for (const Registers &bdma : transfers)
    op.transfers.at(op.numTransfers++) = {
        decoder.cubeAt(bdma, "CFG_SRC_ADDR_LOW", bdma.flag("CFG_CMD")).address,
        decoder.cubeAt(bdma, "CFG_DST_ADDR_LOW", bdma.flag("CFG_CMD", 1)).address,
        32 * bdma.count("CFG_LINE"),
        bdma.count("CFG_LINE_REPEAT", 0, 24),
        bdma.get("CFG_SRC_LINE"),
        bdma.get("CFG_DST_LINE"),
        bdma.count("CFG_SURF_REPEAT", 0, 24),
        bdma.get("CFG_SRC_SURF"),
        bdma.get("CFG_DST_SURF")};
  return op;
}

} // namespace dlac::nvdla::sim
