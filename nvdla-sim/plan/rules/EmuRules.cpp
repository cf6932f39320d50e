#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {

static int atomBytesOf(const EmuBuffer &buffer) {
  return buffer.format == EmuFormat::Int8X8 ? 8 : 32;
}

static Cube planBuffer(const EmuOp &op, StringRef field, const EmuBuffer &buffer,
                       const Checker &checker) {
  const Precision precision = buffer.format == EmuFormat::Fp16 ? Precision::Fp16 : Precision::Int8;
  const int atomChannels = atomBytesOf(buffer) / bytesOf(precision);
  const MemoryOffset start = checker.exactPlace(field, buffer.address, buffer.offset);
  if (op.kind == EmuKind::Softmax)
    return {CubeLayout::packed({1, 1, op.src.channel}, precision, op.src.channel), start};
  Cube cube{
      CubeLayout::packed({op.src.width, op.src.height, op.src.channel}, precision, atomChannels),
      start};
  cube.lineStride = buffer.lineStride;
  cube.surfaceStride = buffer.surfStride;
  return cube;
}

static void checkSoftmaxBuffer(StringRef field, const EmuBuffer &buffer, const Checker &checker) {
  const int atomBytes = atomBytesOf(buffer);
  const bool hasOneAtom = buffer.channel * (buffer.format == EmuFormat::Fp16 ? 2 : 1) <= atomBytes;
  if (buffer.width != 1 || buffer.height != 1 ||
      !(hasOneAtom || int(buffer.surfStride) == atomBytes))
    checker.warn(
        field,
        " must be a packed 1x1 cube, since the runtime's softmax takes consecutive elements");
}

EmuJob planEmu(const EmuOp &op, const Checker &checker) {
  checker.requireCode("op_type", op.kind, EmuKind::Softmax);
  checker.requireCode("src_data.format", op.src.format, EmuFormat::Fp16);
  if (op.src.format == EmuFormat::Int16 || op.dst.format != op.src.format)
    checker.fail("src_data.format and dst_data.format must be equal, and int8 or fp16");
  if (op.src.width == 0 || op.src.height == 0 || op.src.channel == 0)
    checker.fail("src_data has a width, height or channel of 0");
  if (op.kind == EmuKind::Softmax) {
    checkSoftmaxBuffer("src_data", op.src, checker);
    checkSoftmaxBuffer("dst_data", op.dst, checker);
  }
  const EmuJob job{op, planBuffer(op, "src_data", op.src, checker),
                   planBuffer(op, "dst_data", op.dst, checker)};
  checker.reads("src_data", job.source.extent());

  // The lanes past the last channel carry no data, so they count as written too.
  DmaExtent written = job.destination.extent();
  written.runBytes = roundUp(written.runBytes, atomBytesOf(op.dst));
  checker.writes("dst_data", checker.isInside(written) ? written : job.destination.extent());
  return job;
}

} // namespace dlac::nvdla::sim
