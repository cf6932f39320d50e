// The rules of the two engines that only move data: Rubik and BDMA.
#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {
namespace {

Cube planarCube(StringRef field, const DataCube &descriptor, Shape shape, Precision precision,
                const Checker &checker) {
  Cube cube{CubeLayout::packed(shape, precision, 1), checker.place(field, descriptor)};
  cube.lineStride = checker.stride(text(field, ".line_stride"), descriptor.lineStride);
  cube.surfaceStride = checker.stride(text(field, ".plane_stride"), descriptor.planeStride);
  return cube;
}

void planContract(RubikJob &job, Shape input, const Checker &checker) {
  const RubikOp &op = job.op;
  checker.requireCount("stride_x", op.strideX, 32);
  checker.requireCount("stride_y", op.strideY, 32);
  checker.requireCount("dst_data.channel", op.dst.channel, maxExtent);
  const Shape output{input.width * op.strideX, input.height * op.strideY, op.dst.channel};
  checker.expectRange("stride_x * src_data.width", output.width, 1, maxExtent);
  checker.requireModest("dst_data", checkedMul(output.pixelCount(), output.channels));
  checker.expectShape("dst_data", op.dst, output, "that of src_data times the stride");
  job.destination = checker.featureCube("dst_data", op.dst, output, op.precision);
  input.channels = job.destination.paddedChannels() * op.strideX * op.strideY;
  checker.expectEqual("src_data.channel", op.src.channel, input.channels,
                      "whole atoms of dst_data's channels for each phase of the strides");
  job.source = checker.cube("src_data", op.src,
                            CubeLayout::packed(input, op.precision, job.destination.atomChannels));
}

DmaExtent planTransferSide(StringRef field, uint8_t type, int16_t address,
                           const BdmaTransfer &transfer, int64_t lineStride, int64_t surfaceStride,
                           const Checker &checker) {
  if (checker.hasFirmware() &&
      (lineStride < transfer.lineSize || surfaceStride < lineStride * transfer.lineRepeat))
    checker.fail(field, "_line and ", field,
                 "_surface must span a line and all lines, or the "
                 "firmware rejects them");
  return {checker.place(field, {Location(type), address}),
          transfer.lineSize,
          {{{transfer.lineRepeat, checker.stride(text(field, "_line"), lineStride)},
            {transfer.surfaceRepeat, checker.stride(text(field, "_surface"), surfaceStride)}}}};
}

BdmaJob::Transfer planTransfer(const BdmaOp &op, const BdmaTransfer &transfer,
                               const Checker &checker) {
  for (const auto &[field, count] : {std::pair("line_repeat", transfer.lineRepeat),
                                     std::pair("surface_repeat", transfer.surfaceRepeat)})
    if (count < 1 || count > maxExtent)
      checker.fail(field, " is ", count, ", outside its register's range 1..", maxExtent);
  checker.requireCount("line_size", transfer.lineSize, 256 << 10);
  if (transfer.lineSize % 32 != 0)
    checker.fail("line_size is ", transfer.lineSize, ", but the firmware takes multiples of 32");
  const BdmaJob::Transfer result{
      planTransferSide("source", op.sourceType, transfer.sourceAddress, transfer,
                       transfer.sourceLine, transfer.sourceSurface, checker),
      planTransferSide("destination", op.destinationType, transfer.destinationAddress, transfer,
                       transfer.destinationLine, transfer.destinationSurface, checker)};
  checker.reads("source", result.from);
  checker.writes("destination", result.to);
  return result;
}

} // namespace

RubikJob planRubik(const RubikOp &op, const Checker &checker) {
  checker.requireFeature(checker.config().hasRubik, "Rubik");
  checker.requireCode("mode", op.mode, RubikMode::Merge);
  checker.requirePrecision("precision", op.precision);
  const Shape shape = checker.shapeOf("src_data", op.src);
  RubikJob job{op};
  if (op.mode != RubikMode::Contract)
    checker.expectShape("dst_data", op.dst, shape, "that of src_data");
  if (op.mode == RubikMode::Contract) {
    planContract(job, shape, checker);
  } else if (op.mode == RubikMode::Split) {
    job.source = checker.featureCube("src_data", op.src, shape, op.precision);
    job.destination = planarCube("dst_data", op.dst, shape, op.precision, checker);
    job.destination.width = roundUp(shape.width, checker.atomChannels(op.precision));
  } else {
    if (checker.hasFirmware() && op.src.planeStride == 0)
      checker.fail("src_data.plane_stride is 0, which the firmware rejects");
    job.source = planarCube("src_data", op.src, shape, op.precision, checker);
    job.destination = checker.featureCube("dst_data", op.dst, shape, op.precision);
  }
  checker.reads("src_data", job.source.extent());
  checker.writes("dst_data", job.destination.extent());
  return job;
}

BdmaJob planBdma(const BdmaOp &op, const Checker &checker) {
  checker.requireFeature(checker.config().hasBdma, "BDMA");
  if (op.numTransfers > maxBdmaTransfers)
    checker.fail("num_transfers is ", op.numTransfers, ", outside the firmware's range 0..",
                 maxBdmaTransfers);
  BdmaJob job;
  for (int i = 0; i < op.numTransfers; ++i)
    job.transfers.push_back(planTransfer(op, op.transfers[i], checker));
  return job;
}

} // namespace dlac::nvdla::sim
