#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {

CdpJob planCdp(const CdpOp &op, LutRules &luts, const Checker &checker) {
  checker.requireFeature(checker.config().hasCdp, "a CDP");
  checker.requirePrecision("in_precision", op.inPrecision);
  if (op.outPrecision != op.inPrecision)
    checker.fail("out_precision must equal in_precision, or the firmware rejects it");
  if (!op.bypassSqsum && (op.localSize < 3 || op.localSize > 9 || op.localSize % 2 == 0))
    checker.fail("local_size is ", op.localSize, ", but the window has 3, 5, 7 or 9 channels");
  if (op.inPrecision != Precision::Fp16) {
    const bool isInt8 = op.inPrecision == Precision::Int8;
    checker.expectSigned("in_cvt.offset", op.inCvt.offset, isInt8 ? 8 : 16);
    checker.expectRange("in_cvt.truncate", op.inCvt.truncate, 0, 31);
    checker.expectSigned("out_cvt.offset", op.outCvt.offset, isInt8 ? 25 : 32);
    checker.expectRange("out_cvt.truncate", op.outCvt.truncate, 0, 63);
  }
  const Shape shape = checker.shapeOf("src_data", op.src);
  checker.expectShape("dst_data", op.dst, shape, "that of src_data");
  CdpJob job{op, checker.featureCube("src_data", op.src, shape, op.inPrecision),
             checker.featureCube("dst_data", op.dst, shape, op.inPrecision),
             luts.load(Engine::Cdp, op.lutIndex, op.inPrecision, true, checker)};
  checker.reads("src_data", job.source.extent());
  checker.writes("dst_data", job.destination.extent());
  return job;
}

} // namespace dlac::nvdla::sim
