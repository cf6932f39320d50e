// The SDP and its read DMA.
#include "targets/nvdla/export/registers/Fields.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::exporter {
namespace {

/// One of X1, X2 and Y, with the registers' names for it.
struct Stage : SdpStage {
  const DataCube &operands;
  StringRef unit, dma;

  bool usesAlu() const { return type == StageType::Alu || type == StageType::Both; }
  bool usesMultiplier() const { return type == StageType::Mul || type == StageType::Both; }
  bool isInMemory() const { return mode != OperandMode::PerLayer; }
  bool fetches() const { return enable && type != StageType::None && isInMemory(); }
};

/// The narrower integer, unless the input is fp16.
Precision processingPrecision(const SdpOp &op) {
  return op.srcPrecision == Precision::Int16 && op.dstPrecision == Precision::Int8
             ? Precision::Int8
             : op.srcPrecision;
}

void addCubeSize(const DataCube &cube, Fields &fields) {
  fields.set("D_DATA_CUBE_WIDTH", cube.width - 1);
  fields.set("D_DATA_CUBE_HEIGHT", cube.height - 1);
  fields.set("D_DATA_CUBE_CHANNEL", cube.channel - 1);
}

void addOperandFetch(const Stage &stage, const SdpOp &op, Fields &fields) {
  if (!stage.fetches())
    return fields.set("D_" + stage.dma + "_CFG", 1);
  fields.set("D_" + stage.dma + "_CFG",
             (uint32_t(stage.type) - 1) << 1 | (stage.precision != Precision::Int8) << 3 |
                 (stage.mode == OperandMode::PerElement) << 4 | ramType(stage.operands.type) << 5);
  fields.setCube("D_" + stage.unit, stage.operands);
  if (op.batchNum > 1)
    fields.set("D_" + stage.unit + "_BATCH_STRIDE", 0);
}

void addReadDma(const SdpOp &op, ArrayRef<Stage> stages, Fields &fields) {
  const bool isOnTheFly = op.src.type == Location::OnTheFly;
  if (isOnTheFly && llvm::none_of(stages, [](const Stage &stage) { return stage.fetches(); }))
    return;
  fields.in(Block::SdpRdma);
  fields.set("D_FEATURE_MODE_CFG", isOnTheFly | uint32_t(op.convMode) << 1 |
                                       uint32_t(op.srcPrecision) << 2 |
                                       uint32_t(processingPrecision(op)) << 4 |
                                       uint32_t(op.dstPrecision) << 6 | (op.batchNum - 1) << 8);
  addCubeSize(op.src, fields);
  if (!isOnTheFly) {
    fields.setCube("D_SRC", op.src);
    fields.set("D_SRC_DMA_CFG", ramType(op.src.type));
  }
  for (const Stage &stage : stages)
    addOperandFetch(stage, op, fields);
}

/// A set bit bypasses a part. `last` is the activation that the stage ends with.
void addBypasses(const Stage &stage, Activation last, Fields &fields) {
  constexpr uint32_t allBypassed = 0x53;
  fields.set("D_DP_" + stage.unit + "_CFG",
             !stage.enable ? allBypassed
                           : !stage.usesAlu() << 1 | uint32_t(stage.aluType) << 2 |
                                 !stage.usesMultiplier() << 4 |
                                 (stage.act == Activation::Prelu) << 5 | (stage.act != last) << 6);
}

void addXStage(const Stage &stage, Fields &fields) {
  addBypasses(stage, Activation::Relu, fields);
  if (!stage.enable)
    return;
  const std::string unit = text("D_DP_", stage.unit);
  if (stage.usesAlu())
    fields.set(unit + "_ALU_CFG", stage.isInMemory() | stage.shiftValue << 8);
  // The shift applies even without the multiplier.
  fields.set(unit + "_MUL_CFG", stage.isInMemory() | stage.truncate << 8);
  if (stage.usesAlu() && !stage.isInMemory())
    fields.set(unit + "_ALU_SRC_VALUE", uint16_t(stage.aluOperand));
  if (stage.usesMultiplier() && !stage.isInMemory())
    fields.set(unit + "_MUL_SRC_VALUE", uint16_t(stage.mulOperand));
}

void addYOperand(const Stage &stage, StringRef unit, int32_t operand, const Converter &converter,
                 Fields &fields) {
  fields.set(unit + "_CFG", stage.isInMemory() | !converter.enable << 1);
  if (!stage.isInMemory())
    return fields.set(unit + "_SRC_VALUE", operand);
  if (!converter.enable)
    return;
  fields.set(unit + "_CVT_OFFSET_VALUE", converter.offset);
  fields.set(unit + "_CVT_SCALE_VALUE", uint16_t(converter.scale));
  fields.set(unit + "_CVT_TRUNCATE_VALUE", converter.truncate);
}

void addYStage(const Stage &stage, Fields &fields) {
  addBypasses(stage, Activation::Lut, fields);
  if (!stage.enable)
    return;
  if (stage.usesAlu())
    addYOperand(stage, "D_DP_EW_ALU", stage.aluOperand, stage.aluCvt, fields);
  if (stage.usesMultiplier())
    addYOperand(stage, "D_DP_EW_MUL", stage.mulOperand, stage.mulCvt, fields);
  fields.set("D_DP_EW_TRUNCATE_VALUE", stage.truncate);
}

} // namespace

void addFields(const SdpOp &op, Fields &fields) {
  const Stage stages[] = {{op.x1, op.x1Data, "BS", "BRDMA"},
                          {op.x2, op.x2Data, "BN", "NRDMA"},
                          {op.y, op.yData, "EW", "ERDMA"}};
  const bool feedsPdp = op.dst.type == Location::OnTheFly;
  addReadDma(op, stages, fields);

  fields.in(Block::Sdp);
  addCubeSize(op.src, fields);
  if (!feedsPdp) {
    fields.setCube("D_DST", op.dst);
    fields.set("D_DST_DMA_CFG", ramType(op.dst.type));
  }
  if (op.batchNum > 1)
    fields.set("D_DST_BATCH_STRIDE", op.batchStride);
  addXStage(stages[0], fields);
  addXStage(stages[1], fields);
  addYStage(stages[2], fields);
  fields.set("D_FEATURE_MODE_CFG", (op.src.type == Location::OnTheFly) | feedsPdp << 1 |
                                       uint32_t(op.convMode) << 2 | (op.batchNum - 1) << 8);
  fields.set("D_DATA_FORMAT", uint32_t(processingPrecision(op)) | uint32_t(op.dstPrecision) << 2);
  fields.set("D_CVT_OFFSET", op.outCvt.offset);
  fields.set("D_CVT_SCALE", uint16_t(op.outCvt.scale));
  fields.set("D_CVT_SHIFT", op.outCvt.truncate);
}

} // namespace dlac::nvdla::exporter
