// The SDP and its RDMA.
#include "nvdla-sim/registers/Decoder.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

/// The registers of X1, X2 and Y are named alike.
struct StageNames {
  StringRef unit, stream;
  bool HardwareConfig::*isPresent;
  SdpStage SdpOp::*stage;
  DataCube SdpOp::*cube;

  bool isY() const { return stage == &SdpOp::y; }
  std::string operator()(StringRef rest) const { return text("D_DP_", unit, "_", rest); }
};

constexpr StageNames stageNames[] = {
    {"BS", "D_BRDMA_CFG", &HardwareConfig::hasSdpX1, &SdpOp::x1, &SdpOp::x1Data},
    {"BN", "D_NRDMA_CFG", &HardwareConfig::hasSdpX2, &SdpOp::x2, &SdpOp::x2Data},
    {"EW", "D_ERDMA_CFG", &HardwareConfig::hasSdpY, &SdpOp::y, &SdpOp::yData}};

StageType typeOf(bool usesAlu, bool usesMultiplier) {
  return StageType(2 * usesAlu + usesMultiplier);
}

/// Which units of a stage are on, and which of those take their operand from memory.
struct StageUnits {
  bool isOn, alu, multiplier, aluFetches, multiplierFetches;

  StageUnits(const Registers &sdp, const StageNames &names)
      : isOn(!sdp.flag(names("CFG"))), alu(isOn && !sdp.flag(names("CFG"), 1)),
        multiplier(isOn && !sdp.flag(names("CFG"), 4)),
        aluFetches(alu && sdp.flag(names("ALU_CFG"))),
        multiplierFetches(multiplier && sdp.flag(names("MUL_CFG"))) {}

  StageType fetched() const { return typeOf(aluFetches, multiplierFetches); }
};

/// What the RDMA fetches for a stage.
StageType streamOf(const Registers &rdma, const StageNames &names, const HardwareConfig &config) {
  if (!(config.*names.isPresent) || rdma.flag(names.stream))
    return StageType::None;
  return StageType(rdma.get(names.stream, 1, 2) + 1);
}

Converter operandConverter(const Registers &sdp, const StageNames &names, StringRef unit) {
  auto get = [&](StringRef part) { return sdp.get(names(text(unit, "_CVT_", part, "_VALUE"))); };
  return {int16_t(get("SCALE")), uint8_t(get("TRUNCATE")), !sdp.flag(names(text(unit, "_CFG")), 1),
          int32_t(get("OFFSET"))};
}

SdpStage decodeStage(const Registers &sdp, const StageNames &names, const StageUnits &units,
                     RegisterDetails::SdpStage &details, const Checker &checker) {
  SdpStage stage{.enable = 1, .type = typeOf(units.alu, units.multiplier)};
  if (units.alu)
    stage.aluType = AluOp(sdp.get(names("CFG"), 2, 2));
  details = {!units.aluFetches, !units.multiplierFetches,
             units.multiplier && sdp.flag(names("CFG"), 5)};
  if (!sdp.flag(names("CFG"), 6))
    stage.act = names.isY() ? Activation::Lut : Activation::Relu;
  else if (details.hasPrelu)
    stage.act = Activation::Prelu;
  auto operand = [&](StringRef name) -> int32_t {
    return names.isY() ? int32_t(sdp.get(names(name))) : int16_t(sdp.get(names(name)));
  };
  stage.aluOperand = operand("ALU_SRC_VALUE");
  stage.mulOperand = operand("MUL_SRC_VALUE");
  if (!names.isY()) {
    stage.shiftValue = sdp.get(names("ALU_CFG"), 8, 6);
    stage.truncate = sdp.get(names("MUL_CFG"), 8, 6);
    return stage;
  }
  stage.aluCvt = operandConverter(sdp, names, "ALU");
  stage.mulCvt = operandConverter(sdp, names, "MUL");
  const uint32_t truncate = units.multiplier ? sdp.get(names("TRUNCATE_VALUE")) : 0;
  if (truncate > UINT8_MAX)
    checker.fail("an ew_truncate above 255 is not simulated");
  stage.truncate = truncate;
  return stage;
}

void decodeStream(SdpOp &op, const Registers &rdma, const StageNames &names, StageType needed,
                  const Decoder &decoder) {
  const StageType given = streamOf(rdma, names, decoder.config());
  if (given != needed)
    decoder.checker().fail("deadlock: the operands that the ", names.unit,
                           " stage takes from memory are '", name(needed), "', but SDP_RDMA.",
                           names.stream, " fetches '", name(given), "'");
  if (needed == StageType::None)
    return;
  SdpStage &stage = op.*names.stage;
  stage.mode = rdma.flag(names.stream, 4) ? OperandMode::PerElement : OperandMode::PerChannel;
  stage.precision = !rdma.flag(names.stream, 3)          ? Precision::Int8
                    : op.srcPrecision == Precision::Fp16 ? Precision::Fp16
                                                         : Precision::Int16;
  op.*names.cube = decoder.stridedCube(rdma, text("D_", names.unit), rdma.flag(names.stream, 5));
  if (stage.mode == OperandMode::PerElement && op.batchNum > 1 &&
      rdma.get(text("D_", names.unit, "_BATCH_STRIDE")) != 0)
    decoder.checker().fail("a batch stride for the operands of the ", names.unit,
                           " stage is not simulated");
}

void checkRdma(const Registers &sdp, const Registers &rdma, const Decoder &decoder) {
  for (StringRef name : {"D_DATA_CUBE_WIDTH", "D_DATA_CUBE_HEIGHT", "D_DATA_CUBE_CHANNEL"})
    decoder.requireSame(rdma, sdp, name);
  constexpr uint32_t flyingAndBatch = 0x1f01;
  constexpr StringRef mode = "D_FEATURE_MODE_CFG";
  decoder.requireSame(rdma, sdp, mode, flyingAndBatch);
  decoder.requireSame(rdma, "winograd", rdma.flag(mode, 1), sdp, sdp.flag(mode, 2));
  decoder.requireSame(rdma, "proc_precision", rdma.get(mode, 4, 2), sdp,
                      sdp.get("D_DATA_FORMAT", 0, 2));
}

void decodePrecisions(SdpOp &op, const Registers &sdp, const Registers *rdma, const ConvOp *feeder,
                      const Decoder &decoder) {
  const auto processing = Precision(sdp.get("D_DATA_FORMAT", 0, 2));
  op.dstPrecision = Precision(sdp.get("D_DATA_FORMAT", 2, 2));
  op.srcPrecision =
      feeder ? feeder->outPrecision : Precision(rdma->get("D_FEATURE_MODE_CFG", 2, 2));
  const bool narrows = op.srcPrecision == Precision::Int16 && op.dstPrecision == Precision::Int8;
  if (processing != (narrows ? Precision::Int8 : op.srcPrecision))
    decoder.checker().fail("a proc_precision of ", name(processing), " between ",
                           name(op.srcPrecision), " and ", name(op.dstPrecision),
                           " is not simulated");
  decoder.requireNansKept(sdp, sdp.flag("D_FEATURE_MODE_CFG", 3), processing);
}

} // namespace

bool sdpReadsOnTheFly(const Registers &sdp) {
  return sdp.flag("D_FEATURE_MODE_CFG");
}

bool sdpFeedsPdp(const Registers &sdp) {
  return sdp.flag("D_FEATURE_MODE_CFG", 1);
}

bool sdpNeedsRdma(const Registers &sdp) {
  return !sdpReadsOnTheFly(sdp) || llvm::any_of(stageNames, [&](const StageNames &names) {
    return StageUnits(sdp, names).fetched() != StageType::None;
  });
}

bool sdpRdmaFetches(const Registers &rdma, const HardwareConfig &config) {
  return !rdma.flag("D_FEATURE_MODE_CFG") || llvm::any_of(stageNames, [&](const StageNames &names) {
    return streamOf(rdma, names, config) != StageType::None;
  });
}

SdpOp decodeSdp(const Registers &sdp, const Registers *rdma, const ConvOp *feeder,
                const Decoder &decoder) {
  SdpOp op;
  if (rdma)
    checkRdma(sdp, *rdma, decoder);
  decodePrecisions(op, sdp, rdma, feeder, decoder);
  op.convMode = ConvMode(sdp.flag("D_FEATURE_MODE_CFG", 2));
  op.batchNum = sdp.count("D_FEATURE_MODE_CFG", 8);
  op.batchStride = sdp.get("D_DST_BATCH_STRIDE");
  op.outCvt = {int16_t(sdp.get("D_CVT_SCALE")), uint8_t(sdp.get("D_CVT_SHIFT")), 1,
               int32_t(sdp.get("D_CVT_OFFSET"))};

  for (const StageNames &names : stageNames) {
    const StageUnits units(sdp, names);
    if (units.isOn) {
      decoder.checker().requireFeature(decoder.config().*names.isPresent,
                                       text("the SDP's ", names.unit, " stage"));
      op.*names.stage = decodeStage(
          sdp, names, units, decoder.details().stages[&names - stageNames], decoder.checker());
    }
    if (rdma)
      decodeStream(op, *rdma, names, units.fetched(), decoder);
  }
  op.lutIndex = op.y.act == Activation::Lut ? 0 : none;

  op.src = feeder ? DataCube{Location::OnTheFly}
                  : decoder.stridedCube(*rdma, "D_SRC", rdma->flag("D_SRC_DMA_CFG"));
  if (sdpFeedsPdp(sdp))
    op.dst.type = Location::OnTheFly;
  else if (op.y.aluType != AluOp::Equal)
    op.dst = decoder.stridedCube(sdp, "D_DST", sdp.flag("D_DST_DMA_CFG"));
  for (DataCube *cube : {&op.src, &op.dst})
    setShape(*cube, sdp.count("D_DATA_CUBE_WIDTH"), sdp.count("D_DATA_CUBE_HEIGHT"),
             sdp.count("D_DATA_CUBE_CHANNEL"));
  return op;
}

} // namespace dlac::nvdla::sim
