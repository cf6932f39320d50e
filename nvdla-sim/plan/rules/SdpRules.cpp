#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {
namespace {

struct StageFields {
  const SdpStage &stage;
  const DataCube &cube;
  const char *name, *cubeName;
  bool isPresent, isY;
};

/// The precision whose atoms the data path follows.
Precision processingPrecision(const SdpOp &op) {
  return op.dstPrecision == Precision::Int8 ? Precision::Int8 : op.srcPrecision;
}

void checkPrecisions(const SdpOp &op, const ConvJob *feeder, const Checker &checker) {
  checker.requirePrecision("src_precision", op.srcPrecision);
  checker.requirePrecision("dst_precision", op.dstPrecision);
  if (op.srcPrecision == Precision::Fp16 && op.dstPrecision == Precision::Int8)
    checker.fail("dst_precision is int8, which fp16 reaches only through int16");
  if (!feeder && op.srcPrecision == Precision::Int8 && op.dstPrecision == Precision::Fp16)
    checker.warn("dst_precision is fp16, which int8 in memory reaches only through int16");
  if (op.dst.type == Location::OnTheFly && op.srcPrecision != op.dstPrecision)
    checker.fail("dst_precision must equal src_precision before a PDP");
  if (feeder && feeder->precision != op.srcPrecision)
    checker.fail("src_precision is ", name(op.srcPrecision), " but the convolution gives ",
                 name(feeder->precision));
  if (feeder && processingPrecision(op) != op.srcPrecision)
    checker.warn("dst_precision is int8, which int16 reaches only from memory");
  if (op.srcPrecision != Precision::Fp16)
    checker.expectRange("out_cvt.truncate", op.outCvt.truncate, 0, 63);
}

void checkFeeder(const SdpOp &op, Shape shape, const ConvJob *feeder, const Checker &checker) {
  checker.expectEqual("conv_mode", int(op.convMode), feeder ? int(feeder->op.convMode) : 0,
                      feeder ? "the convolution's" : "without a convolution");
  if (!feeder)
    return checker.expectEqual("batch_num", op.batchNum, 1, "without a convolution");
  const Shape given = feeder->output;
  const int atom = checker.atomChannels(op.srcPrecision);
  if (shape.width != given.width || shape.height != given.height || shape.batch != given.batch ||
      ceilDiv(shape.channels, atom) != ceilDiv(given.channels, atom))
    checker.fail("deadlock: src_data and batch_num ask for ", shape.batch, "x", shape.channels, "x",
                 shape.height, "x", shape.width, " but the convolution gives ", given.batch, "x",
                 given.channels, "x", given.height, "x", given.width);
  checker.expectEqual("src_data.channel", shape.channels, given.channels, "the convolution's");
}

/// The SDP moves a 1x1 cube as one run of atoms, whatever its strides say.
Cube packedIfSinglePixel(Cube cube) {
  if (cube.pixelCount() == 1)
    cube.surfaceStride = cube.atomBytes();
  return cube;
}

Cube planInput(const char *field, const DataCube &descriptor, const CubeLayout &layout,
               const Checker &checker) {
  if (layout.pixelCount() == 1)
    checker.expectEqual(text(field, ".surf_stride"), descriptor.surfStride, layout.atomBytes(),
                        "since a 1x1 cube must be packed");
  Cube cube = packedIfSinglePixel(checker.cube(field, descriptor, layout));
  cube.batchStride = 0;
  checker.reads(field, cube.extent());
  return cube;
}

Cube planOperands(const SdpOp &op, const SdpStageJob &stage, const StageFields &fields, Shape shape,
                  const Checker &checker) {
  const Precision processing = processingPrecision(op);
  checker.requireCode(text(fields.name, ".precision"), stage.precision, Precision::Fp16);
  if (stage.precision == Precision::Int8 && processing != Precision::Int8)
    checker.warn(fields.name, ".precision is int8, but ", name(processing),
                 " data needs 16-bit operands");
  const int components = stage.aluIsInMemory + stage.multiplierIsInMemory,
            atom = checker.atomChannels(processing);
  shape.batch = 1;
  if (stage.mode == OperandMode::PerElement)
    return planInput(fields.cubeName, fields.cube,
                     CubeLayout::packed(shape, stage.precision, atom, components), checker);

  Cube cube{CubeLayout::packed({1, 1, shape.channels}, stage.precision, atom, components),
            checker.place(fields.cubeName, fields.cube)};
  cube.pixelStride = cube.lineStride = cube.batchStride = 0;
  checker.reads(fields.cubeName, {cube.start, int64_t(shape.channels) * cube.elementBytes});
  checker.expectInside(fields.cubeName, cube.extent());
  return cube;
}

void checkStageCodes(const StageFields &fields, const Checker &checker) {
  const SdpStage &stage = fields.stage;
  auto field = [&](StringRef member) { return text(fields.name, ".", member); };
  checker.requireFeature(fields.isPresent, text("the stage of ", fields.name));
  checker.requireCode<int>(field("enable"), stage.enable, 1);
  checker.requireCode(field("type"), stage.type, StageType::Both);
  checker.requireCode(field("mode"), stage.mode, OperandMode::PerElement);
  checker.requireCode(field("act"), stage.act, Activation::Prelu);
  checker.requireCode(field("alu_type"), stage.aluType, fields.isY ? AluOp::Equal : AluOp::Sum);
  if (stage.act == (fields.isY ? Activation::Relu : Activation::Lut))
    checker.warn(field("act"), " is ", name(stage.act), ", which this stage ignores");
  if (stage.act == Activation::Prelu && stage.type != StageType::Mul)
    checker.warn(field("act"), " is prelu, which needs a stage that only multiplies");
  if (stage.type == StageType::None && stage.mode != OperandMode::PerLayer)
    checker.warn(field("mode"), " must be per_layer in a stage without operands");
}

void checkStageRegisters(const SdpStageJob &stage, StringRef name, bool isFloat,
                         const Checker &checker) {
  auto field = [&](StringRef member) { return text(name, ".", member); };
  checker.expectRange(field("truncate"), stage.truncate, 0, stage.isY ? 1023 : 63);
  if (!stage.isY && stage.usesAlu())
    checker.expectRange(field("shift_value"), stage.shiftValue, 0, 63);
  auto checkOperand = [&](StringRef unit, int32_t value, const Converter &converter) {
    // fp16 bits may come with or without their sign extended.
    if (!stage.isY && !stage.operands)
      checker.expectRange(field(text(unit, "_operand")), value, INT16_MIN,
                          isFloat ? UINT16_MAX : INT16_MAX);
    if (stage.isY && stage.operands && converter.enable)
      checker.expectRange(field(text(unit, "_cvt.truncate")), converter.truncate, 0, 63);
  };
  if (stage.usesAlu())
    checkOperand("alu", stage.aluOperand, stage.aluCvt);
  if (stage.usesMultiplier())
    checkOperand("mul", stage.mulOperand, stage.mulCvt);
}

std::vector<SdpStageJob> planStages(const SdpOp &op, Shape shape, const Checker &checker) {
  const HardwareConfig &config = checker.config();
  const StageFields all[] = {{op.x1, op.x1Data, "x1_op", "x1_data", config.hasSdpX1, false},
                             {op.x2, op.x2Data, "x2_op", "x2_data", config.hasSdpX2, false},
                             {op.y, op.yData, "y_op", "y_data", config.hasSdpY, true}};
  std::vector<SdpStageJob> stages;
  for (const StageFields &fields : all) {
    if (!fields.stage.enable)
      continue;
    checkStageCodes(fields, checker);
    SdpStageJob stage{fields.stage, fields.isY};
    const RegisterDetails::SdpStage &details = checker.details().stages[&fields - all];
    const bool fetches = stage.mode != OperandMode::PerLayer;
    stage.hasPrelu = stage.act == Activation::Prelu || details.hasPrelu;
    stage.aluIsInMemory = fetches && stage.usesAlu() && !details.aluIsInRegister;
    stage.multiplierIsInMemory =
        fetches && stage.usesMultiplier() && !details.multiplierIsInRegister;
    if (stage.aluIsInMemory || stage.multiplierIsInMemory)
      stage.operands = planOperands(op, stage, fields, shape, checker);
    checkStageRegisters(stage, fields.name, op.srcPrecision == Precision::Fp16, checker);
    stages.push_back(stage);
  }
  return stages;
}

Cube planDestination(const SdpOp &op, Shape shape, const Checker &checker) {
  checker.expectShape("dst_data", op.dst, shape, "that of src_data");
  // From int8 to 16 bits, each atom becomes two, and both are written.
  if (processingPrecision(op) == Precision::Int8 && op.dstPrecision != Precision::Int8)
    shape.channels = roundUp(shape.channels, checker.atomChannels(Precision::Int8));
  Cube cube = packedIfSinglePixel(checker.featureCube("dst_data", op.dst, shape, op.dstPrecision));
  if (shape.batch > 1) {
    cube.batchStride = checker.stride("batch_stride", op.batchStride);
    const int pair = 2 * checker.config().atomBytes;
    checker.expectMultiple("in a batch, the address of dst_data",
                           checker.memory().addressOf(cube.start), pair);
    if (shape.width > 1 || shape.height > 1) {
      checker.expectMultiple("in a batch, dst_data.line_stride", cube.lineStride, pair);
      checker.expectMultiple("in a batch, dst_data.surf_stride", cube.surfaceStride, pair);
      checker.expectMultiple("batch_stride", cube.batchStride, pair);
    }
  }
  checker.writes("dst_data", cube.extent());
  return cube;
}

} // namespace

SdpJob planSdp(const SdpOp &op, const ConvJob *feeder, LutRules &luts, const Checker &checker) {
  checkPrecisions(op, feeder, checker);
  checker.requireCount("batch_num", op.batchNum, maxBatch);
  Shape shape = checker.shapeOf("src_data", op.src);
  shape.batch = op.batchNum;
  checkFeeder(op, shape, feeder, checker);
  auto packed = [&](Shape of, Precision precision) {
    return CubeLayout::packed(of, precision, checker.atomChannels(precision));
  };

  SdpJob job{.sourcePrecision = op.srcPrecision, .outCvt = op.outCvt};
  if (!feeder) {
    job.source = planInput("src_data", op.src, packed(shape, op.srcPrecision), checker);
    Cube fetched = *job.source;
    fetched.channels = roundUp(shape.channels, checker.atomChannels(processingPrecision(op)));
    checker.expectInside("src_data", fetched.extent());
  }
  job.stages = planStages(op, shape, checker);
  const bool usesLut = op.y.enable && op.y.act == Activation::Lut;
  checker.requireFeature(!usesLut || checker.config().hasSdpLut, "the SDP's LUT");
  job.lut = luts.load(Engine::Sdp, op.lutIndex, op.srcPrecision, usesLut, checker);

  // A comparison only sets a status register, which no software reads.
  const bool compares = op.y.enable && job.stages.back().usesAlu() && op.y.aluType == AluOp::Equal;
  if (compares && op.dst.type == Location::OnTheFly)
    checker.fail("deadlock: y_op.alu_type is equal, which gives the PDP nothing");
  if (op.dst.type != Location::OnTheFly && !compares)
    job.destination = planDestination(op, shape, checker);
  job.result = packed(job.destination ? *job.destination : shape, op.dstPrecision);
  checker.requireModest("dst_data", job.result.packedBytes());
  // With no destination to bound the work, the input does.
  if (compares)
    checker.requireMostlyUsed("src_data", job.result.packedBytes(),
                              feeder ? feeder->input.pixelCount() * job.result.paddedChannels() *
                                           job.result.elementBytes
                                     : job.source->extent().extentBytes());
  return job;
}

} // namespace dlac::nvdla::sim
