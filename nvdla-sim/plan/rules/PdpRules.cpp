#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/plan/rules/Rules.h"

#include <bit>

namespace dlac::nvdla::sim {
namespace {

constexpr int maxKernel = 8;

struct PoolAxis {
  const char *kernelField, *strideField, *nearField, *farField, *outputField;
  int64_t input, output, kernel, stride, nearPad, farPad;
};

void checkAxis(const PoolAxis &axis, const Checker &checker) {
  // The firmware rejects these itself.
  if (axis.kernel > maxKernel)
    checker.fail(axis.kernelField, " is ", axis.kernel - 1, ", outside its register's range 0..7");
  if (axis.stride < 1 || axis.stride > maxKernel)
    checker.fail(axis.strideField, " is ", axis.stride, ", outside the firmware's range 1..8");
  const int64_t lastStart = (axis.output - 1) * axis.stride - axis.nearPad;
  const int64_t farPad = lastStart + axis.kernel - axis.input;
  if (axis.nearPad >= axis.kernel || lastStart >= axis.input)
    checker.fail("deadlock: with ", axis.nearField, " ", axis.nearPad, " and ", axis.outputField,
                 " ", axis.output, ", a window lies wholly in the padding");
  if (axis.farPad < farPad)
    checker.fail("deadlock: ", axis.farField, " is ", axis.farPad, ", but the last window needs ",
                 farPad);
  checker.expectEqual(axis.farField, axis.farPad, farPad,
                      "so that the last window ends at the edge");
}

void checkPaddingValues(const PdpOp &op, const Checker &checker) {
  const bool isPadded = op.padLeft || op.padRight || op.padTop || op.padBottom;
  for (size_t i = 0; i < op.paddingValue.size(); ++i) {
    if (op.precision == Precision::Fp16 && op.paddingValue[i] != 0)
      checker.fail("padding_value[", i, "] must be 0 in fp16, or the firmware rejects it");
    if (isPadded && op.poolMode == PoolMode::Average)
      checker.expectEqual(text("padding_value[", i, "]"), op.paddingValue[i],
                          int64_t(i + 1) * op.paddingValue[0], text(i + 1, " times the first"));
  }
  if (isPadded && op.poolMode == PoolMode::Average)
    checker.expectSigned("padding_value[0]", op.paddingValue[0], 8 * bytesOf(op.precision));
}

/// The line buffer holds a partial result for every output column of every window row in flight.
void checkLineBuffer(const PdpOp &op, StringRef field, int64_t columns, const Checker &checker) {
  const int64_t most = 128 / std::bit_ceil(uint64_t(ceilDiv(op.poolHeight + 1, op.strideY)));
  if (columns > most)
    checker.warn(field, " is ", columns, ", which overflows the line buffer's ", most,
                 " columns; split the width with split_num");
}

void checkSplit(const PdpOp &op, const Checker &checker) {
  const int64_t overlap = op.poolWidth + 1 - op.strideX;
  auto checkPart = [&](StringRef part, int64_t output, int64_t input, int64_t notFetched) {
    checker.expectRange(text("partial_width_", part), output, 1, 1024);
    checker.expectRange(text("partial_in_width_", part), input, 1, 1024);
    checkLineBuffer(op, text("partial_width_", part), output, checker);
    checker.expectEqual(text("partial_in_width_", part), input,
                        output * op.strideX + overlap - notFetched,
                        "the new columns that the part needs");
  };
  checkPart("first", op.partialWidthFirst, op.partialInWidthFirst, op.padLeft);
  if (op.splitNum > 2)
    checkPart("mid", op.partialWidthMid, op.partialInWidthMid, overlap);
  checkPart("last", op.partialWidthLast, op.partialInWidthLast, overlap + op.padRight);
  checker.expectEqual("dst_data.width", op.dst.width,
                      op.partialWidthFirst + (op.splitNum - 2) * op.partialWidthMid +
                          op.partialWidthLast,
                      "the sum of the partial widths");
}

/// As in the firmware's table, which in fp16 holds the nearest fp17 numbers.
uint32_t reciprocalOf(int size, Precision precision) {
  if (precision != Precision::Fp16)
    return 65536 / size;
  return (bitsOf(roundTo17(1.0F / float(size))) >> 13) - ((127 - 31) << 10);
}

Cube planFusedSource(const PdpOp &op, Shape shape, const CubeLayout &given,
                     const Checker &checker) {
  if (op.splitNum != 1)
    checker.fail("split_num is ", op.splitNum, ", but input on the fly cannot be split");
  if (shape != given || op.precision != given.precision)
    checker.fail("deadlock: src_data asks for ", name(op.precision), " 1x", shape.channels, "x",
                 shape.height, "x", shape.width, " but the SDP gives ", name(given.precision), " ",
                 given.batch, "x", given.channels, "x", given.height, "x", given.width);
  return {given};
}

} // namespace

PdpJob planPdp(const PdpOp &op, const SdpJob *feeder, const Checker &checker) {
  checker.requireFeature(checker.config().hasPdp, "a PDP");
  checker.requirePrecision("precision", op.precision);
  checker.requireCode("pool_mode", op.poolMode, PoolMode::Min);
  checker.requireCount("split_num", op.splitNum, checker.hasFirmware() ? 64 : 255);
  const Shape input = checker.shapeOf("src_data", op.src);
  Shape output = checker.shapeOf("dst_data", op.dst);
  checker.expectEqual("dst_data.channel", output.channels, input.channels, "that of src_data");
  output.channels = input.channels;
  checkAxis({"pool_width", "stride_x", "pad_left", "pad_right", "dst_data.width", input.width,
             output.width, op.poolWidth + 1, op.strideX, op.padLeft, op.padRight},
            checker);
  checkAxis({"pool_height", "stride_y", "pad_top", "pad_bottom", "dst_data.height", input.height,
             output.height, op.poolHeight + 1, op.strideY, op.padTop, op.padBottom},
            checker);
  checkPaddingValues(op, checker);

  const PdpJob job{op,
                   feeder ? planFusedSource(op, input, feeder->result, checker)
                          : checker.featureCube("src_data", op.src, input, op.precision),
                   checker.featureCube("dst_data", op.dst, output, op.precision),
                   checker.details().reciprocals.value_or(
                       std::array{reciprocalOf(op.poolWidth + 1, op.precision),
                                  reciprocalOf(op.poolHeight + 1, op.precision)})};
  if (op.splitNum == 1)
    checkLineBuffer(op, "dst_data.width", output.width, checker);
  else
    checkSplit(op, checker);
  CubeLayout pooled = job.source;
  pooled.width = std::min(input.width, (output.width - 1) * op.strideX + op.poolWidth + 1);
  pooled.height = std::min(input.height, (output.height - 1) * op.strideY + op.poolHeight + 1);
  checker.requireMostlyUsed("src_data", job.source.packedBytes(), pooled.packedBytes());
  if (!feeder)
    checker.reads("src_data", job.source.extent());
  checker.writes("dst_data", job.destination.extent());
  return job;
}

} // namespace dlac::nvdla::sim
