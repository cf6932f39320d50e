// Where the RTL of nvdla/hw's master branch gives other bytes in image mode than NVIDIA's C model.
// Each rule follows the signal that it names. The fixed RTL of nv_full reaches none of them.
#include "nvdla-sim/plan/rules/Rules.h"

namespace dlac::nvdla::sim {
namespace {

/// NV_NVDLA_CSC_dl.v advances by a whole entry until it takes the next step for a row's last.
void checkSteps(const ConvJob &job, const Checker &checker) {
  const HardwareConfig &config = checker.config();
  const int lanes = job.op.kernelChannelCsc, entry = config.atomicC;
  // total_channel_op is one too small.
  if (lanes % entry == 1 && lanes > entry + 1)
    checker.warn("kernel_channel_csc is ", lanes, ", and in image mode the RTL miscounts a row ",
                 "that is 1 modulo ", entry, " and above ", entry + 1);
  // channel_op_cnt also counts the idle cycles behind a stripe of one pixel.
  const int stripe = config.atomicK * (entry >= 4 * config.atomicK ? 4 : 2);
  if (job.output.width % stripe == 1 && lanes > 3 * entry && lanes % entry != 0)
    checker.warn("dst_data.width is 1 modulo ", stripe, ", where in image mode the RTL needs a ",
                 "kernel_channel_csc of at most ", 3 * entry, " or a multiple of ", entry, ", not ",
                 lanes);
  // dat_req_addr_minus1_wrap is a bank too high. Where the input starts in the banks depends on all
  // convolutions since the last change of banks, those of earlier runs too.
  const int64_t stride = job.op.convStrideX * job.input.channels;
  if (stride > entry && stride % entry != 0 && job.output.width > 1)
    checker.warn("conv_stride_x * channels is ", stride,
                 ", and in image mode the RTL needs at most ", entry,
                 " or a multiple of it, or it reads wrongly where the data banks wrap around");
}

/// NV_NVDLA_CDMA_IMG_ctrl.v counts the atoms of padding on each side in four bits.
void checkPadding(const ConvJob &job, int pixelBytes, const Checker &checker) {
  constexpr int64_t mostAtoms = 15;
  const int64_t perAtom = std::max(checker.config().atomBytes / pixelBytes, 1);
  const int64_t left = ceilDiv(job.op.padXLeft, perAtom);
  const int64_t all = ceilDiv(job.op.padXLeft + job.input.width + job.op.padXRight, perAtom) + 1;
  const int64_t right = all - left - ceilDiv(job.input.width, perAtom);
  for (const auto &[field, atoms] : {std::pair("pad_x_left", left), {"pad_x_right", right}})
    if (atoms > mostAtoms)
      checker.warn(field, " takes ", atoms, " atoms, and in image mode the RTL counts to ",
                   mostAtoms);
}

} // namespace

void checkImageFaults(const ConvJob &job, int pixelBytes, const Checker &checker) {
  checkSteps(job, checker);
  checkPadding(job, pixelBytes, checker);
}

} // namespace dlac::nvdla::sim
