// The operations behind a layer's head: the SDP's stages, and pooling.
#include "targets/nvdla/codegen/Commands.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/ir/sdp/Stages.h"

#include <bit>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

constexpr SdpStage SdpOp::*kStageFields[] = {&SdpOp::x1, &SdpOp::x2, &SdpOp::y};
constexpr DataCube SdpOp::*kOperandFields[] = {&SdpOp::x1Data, &SdpOp::x2Data, &SdpOp::yData};

OperandMode modeOf(const StageSteps &stage) {
  OperandMode mode = OperandMode::PerLayer;
  for (const SdpStep *step : {stage.alu, stage.multiplier})
    if (step && (step->tensor || step->constants.size() > 1))
      mode = step->isPerElement() ? OperandMode::PerElement : OperandMode::PerChannel;
  return mode;
}

Activation activationOf(const StageSteps &stage) {
  if (stage.activation)
    return stage.activation->kind == Kind::Table ? Activation::Lut : Activation::Relu;
  return stage.multiplier && stage.multiplier->kind == Kind::PRelu ? Activation::Prelu
                                                                   : Activation::None;
}

SdpStage describeStage(const StageSteps &stage, bool isY) {
  SdpStage fields{.enable = 1, .mode = modeOf(stage), .act = activationOf(stage)};
  if (stage.alu) {
    fields.type = stage.multiplier ? StageType::Both : StageType::Alu;
    fields.aluType = stage.alu->aluOp();
  } else if (stage.multiplier) {
    fields.type = StageType::Mul;
  }
  auto immediate = [&](const SdpStep *step) -> int32_t {
    const float value = step ? step->constantFor(0) : 0;
    return isY ? std::bit_cast<int32_t>(value) : saturatedHalf(value);
  };
  if (fields.mode == OperandMode::PerLayer) {
    fields.aluOperand = immediate(stage.alu);
    fields.mulOperand = immediate(stage.multiplier);
  } else {
    fields.aluCvt.enable = fields.mulCvt.enable = isY;
  }
  return fields;
}

/// For each lane, the ALU's operand and then the multiplier's.
Bytes encodeConstants(const StageSteps &stage, int64_t lanes) {
  Bytes bytes;
  for (int64_t lane = 0; lane < lanes; ++lane)
    for (const SdpStep *step : {stage.alu, stage.multiplier})
      if (step) {
        const uint16_t half = saturatedHalf(step->constantFor(lane));
        bytes.insert(bytes.end(), {uint8_t(half), uint8_t(half >> 8)});
      }
  return bytes;
}

} // namespace

SdpOp plainSdp(const Hardware &hardware) {
  return {.srcPrecision = hardware.precision,
          .dstPrecision = hardware.precision,
          .outCvt = {.enable = 1}};
}

TailEmitter::TailEmitter(const LayerEmitter &emitter)
    : emitter_(emitter), sdp_(plainSdp(emitter.hardware)) {
  if (const auto *conversion = emitter.layer.as<Conversion>()) {
    const Feature &from = *emitter.layer.input.feature, &to = *emitter.layer.output.feature;
    sdp_.srcPrecision = from.precision;
    sdp_.outCvt.offset = conversion->excess + from.quantParams.zeroPoint - to.quantParams.zeroPoint;
  } else if (emitter.layer.pooling && emitter.layer.pooling->hasRowsInSdp) {
    return;
  } else if (emitter.layer.isInt8()) {
    encodeInIntegers();
  } else {
    encodeInHalves();
  }
}

int64_t TailEmitter::paddedLanes() const {
  return roundUp(emitter_.layer.output.channels.size, emitter_.hardware.atomLanes());
}

void TailEmitter::storeConstants(size_t stage, Bytes bytes) {
  operands_[stage].bytesPerLane = int64_t(bytes.size()) / paddedLanes();
  operands_[stage].constants = emitter_.memories.addConstant(std::move(bytes));
}

void TailEmitter::encodeInHalves() {
  const StageAssignment stages = assignStages(emitter_.layer.steps, emitter_.hardware).value();
  for (size_t i = 0; i < stages.size(); ++i) {
    const StageSteps &stage = stages[i];
    if (!stage.isUsed())
      continue;
    const SdpStage &fields = sdp_.*kStageFields[i] = describeStage(stage, i == kStageY);
    if (fields.act == Activation::Lut)
      lutFunction_ = stage.activation->lutFunction.get();
    if (fields.mode == OperandMode::PerLayer)
      continue;
    if (const SdpStep *step = stage.alu ? stage.alu : stage.multiplier; step->tensor)
      operands_[i].tensorStep = step;
    else
      storeConstants(i, encodeConstants(stage, paddedLanes()));
  }
}

void TailEmitter::encodeInIntegers() {
  const Layer &layer = emitter_.layer;
  const IntegerPass pass = planIntegerPass(layer, emitter_.hardware).value();
  sdp_.outCvt = pass.output;
  for (size_t i = 0; i < pass.stages.size(); ++i) {
    const IntegerStage &stage = pass.stages[i];
    sdp_.*kStageFields[i] = stage.fields;
    operands_[i].tensorStep = stage.tensorStep;
    if (stage.fields.act == Activation::Lut)
      lutFunction_ = layer.steps.front().lutFunction.get();
    if (stage.constants.empty())
      continue;
    Bytes bytes;
    for (const int16_t constant : stage.constants)
      bytes.insert(bytes.end(), {uint8_t(constant), uint8_t(constant >> 8)});
    bytes.resize(bytes.size() / layer.output.channels.size * paddedLanes());
    storeConstants(i, std::move(bytes));
  }
}

DataCube TailEmitter::operandCube(const OperandSource &source, const Tile &tile) const {
  if (source.tensorStep)
    return emitter_.memories.dataCubeOf(
        tile.operands[std::count_if(emitter_.layer.steps.data(), source.tensorStep,
                                    [](const SdpStep &earlier) { return bool(earlier.tensor); })]);
  const auto atomBytes = uint32_t(emitter_.hardware.atomLanes() * source.bytesPerLane);
  return {.address = source.constants.address,
          .offset = uint32_t(source.constants.offset + tile.channels.begin * source.bytesPerLane),
          .size = uint32_t(emitter_.hardware.surfaces(tile.channels.size) * atomBytes),
          .width = 1,
          .height = 1,
          .channel = uint16_t(tile.channels.size),
          .lineStride = atomBytes,
          .surfStride = atomBytes};
}

void TailEmitter::emit(const Tile &tile, const DataCube &source, ConvMode mode) const {
  const Layer &layer = emitter_.layer;
  const DataCube destination = emitter_.memories.dataCubeOf(tile.output);
  if (layer.onlyUsesPdp())
    return emitPooling(tile, source, destination);

  SdpOp sdp = sdp_;
  sdp.convMode = mode;
  sdp.src = source;
  sdp.dst = layer.pooling ? emitter_.memories.onTheFly(source.channel, source.height, source.width,
                                                       sdp.dstPrecision)
                          : destination;
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i].tensorStep || operands_[i].bytesPerLane > 0)
      sdp.*kOperandFields[i] = operandCube(operands_[i], tile);
    // Operands that belong to no step are the other rows of a pooling's windows.
    if (layer.steps.empty() && i < tile.operands.size()) {
      sdp.*kStageFields[i] = {.enable = 1,
                              .aluType = AluOp::Max,
                              .type = StageType::Alu,
                              .mode = OperandMode::PerElement,
                              .precision = sdp.srcPrecision};
      sdp.*kOperandFields[i] = emitter_.memories.dataCubeOf(tile.operands[i]);
    }
    // NVIDIA never verifies a per-element operand of one pixel, whose bytes are those of this mode.
    OperandMode &operandMode = (sdp.*kStageFields[i]).mode;
    if (operandMode == OperandMode::PerElement && source.width * source.height == 1)
      operandMode = OperandMode::PerChannel;
  }
  emitter_.add(sdp, lutFunction_);
  if (layer.pooling)
    emitPooling(tile, sdp.dst, destination);
}

void TailEmitter::emitPooling(const Tile &tile, const DataCube &source,
                              const DataCube &destination) const {
  const Pooling &pooling = *emitter_.layer.pooling;
  const WindowAxis rows = pooling.hasRowsInSdp ? WindowAxis() : pooling.window2d.rows;
  const WindowAxis &columns = pooling.window2d.columns;
  // Entry i is the sum of i + 1 elements of padding.
  std::array<int32_t, 7> padding{};
  for (size_t i = 0; pooling.mode == PoolMode::Average && i < padding.size(); ++i)
    padding[i] = int32_t(i + 1) * emitter_.layer.output.feature->quantParams.zeroPoint;
  emitter_.add(PdpOp{.partialInWidthFirst = source.width,
                     .partialWidthFirst = destination.width,
                     .poolMode = pooling.mode,
                     .poolWidth = uint8_t(columns.kernel - 1),
                     .poolHeight = uint8_t(rows.kernel - 1),
                     .strideX = uint8_t(columns.stride),
                     .strideY = uint8_t(rows.stride),
                     .padLeft = uint8_t(tile.columns.middle.padBefore),
                     .padRight = uint8_t(tile.columns.middle.padAfter),
                     .padTop = uint8_t(tile.rows.middle.padBefore),
                     .padBottom = uint8_t(tile.rows.middle.padAfter),
                     .precision = emitter_.hardware.precision,
                     .paddingValue = padding,
                     .src = source,
                     .dst = destination});
}

} // namespace dlac::nvdla::backend
