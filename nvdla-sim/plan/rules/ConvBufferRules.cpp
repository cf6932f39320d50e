#include "nvdla-sim/plan/rules/Rules.h"

#include <llvm/Support/Endian.h>

#include <bit>

namespace dlac::nvdla::sim {
namespace {

/// The buffer's entries that one row of the input takes.
int64_t entriesPerSlice(const ConvJob &job, const HardwareConfig &config) {
  const ConvOp &op = job.op;
  const int64_t pixelBytes = job.input.channels * bytesOf(job.precision), width = job.input.width;
  if (job.mode == ConvJob::Mode::Image)
    return ceilDiv((op.padXLeft + width + op.padXRight) * pixelBytes, config.entryBytes);
  if (job.mode == ConvJob::Mode::Winograd)
    return ceilDiv(int64_t(job.output.width + 4) * op.kernelChannelCsc * bytesOf(job.precision),
                   config.entryBytes);
  // The atoms left over from whole entries share one between as many pixels as fit.
  const int64_t atoms = ceilDiv(pixelBytes, config.atomBytes);
  const int64_t perEntry = config.entryBytes / config.atomBytes, left = atoms % perEntry;
  return atoms / perEntry * width +
         (left == 0 ? 0 : ceilDiv(width, std::bit_floor(uint64_t(perEntry / left))));
}

void checkDataBanks(const ConvJob &job, const Checker &checker) {
  const ConvOp &op = job.op;
  const HardwareConfig &config = checker.config();
  const int64_t entries = entriesPerSlice(job, config);
  const int64_t rows =
      job.mode == ConvJob::Mode::Winograd ? job.output.height + 4 : job.input.height;
  checker.expectEqual("entry_per_slice", op.entryPerSlice, entries, "what one input row takes");
  checker.expectRange("entry_per_slice", op.entryPerSlice, 1,
                      config.bankCount * config.bankEntries);
  checker.expectEqual("release", op.release, rows, "the height of the input");
  const int64_t needed = ceilDiv(entries * rows * job.input.batch, config.bankEntries);
  if (op.dataBank < needed)
    checker.fail("deadlock: data_bank is ", op.dataBank, ", but the input overflows fewer than ",
                 needed, " banks");
}

/// What the weights take in the buffer.
struct WeightSizes {
  int64_t largestGroup = 0, total = 0;
};

int64_t countSetBits(ArrayRef<uint8_t> mask, int64_t firstBit, int64_t endBit) {
  int64_t count = 0;
  for (int64_t byte = firstBit / 8; byte * 8 < endBit; ++byte)
    count += std::popcount(mask[byte] & ((1U << std::min<int64_t>(endBit - byte * 8, 8)) - 1));
  return count;
}

/// Holds the three buffers of compressed weights to each other, if the loadable supplies them.
WeightSizes checkCompression(const ConvJob &job, const DmaExtent &groupSizes,
                             const Checker &checker) {
  const auto mask = checker.constantBytes(*job.mask), stated = checker.constantBytes(groupSizes);
  if (!mask || !stated)
    return {0, job.weights.runBytes};
  WeightSizes sizes;
  bool agrees = true;
  const int64_t groupBits = job.kernelElements() * job.groupKernels;
  const int64_t allBits = job.kernelElements() * job.output.channels;
  for (int64_t group = 0; group * groupBits < allBits; ++group) {
    const int64_t bytes =
        countSetBits(mask->view(), group * groupBits, std::min((group + 1) * groupBits, allBits)) *
        bytesOf(job.precision);
    const int64_t statedBytes = llvm::support::endian::read32le(&stated->view()[4 * group]);
    // One warning is enough for what may be thousands of groups.
    if (agrees && statedBytes != bytes) {
      agrees = false;
      checker.expectEqual(text("wgs_data[", group, "]"), statedBytes, bytes,
                          "the bytes that the mask keeps of that group");
    }
    sizes = {std::max(sizes.largestGroup, bytes), sizes.total + bytes};
  }
  const int unit = checker.config().entryBytes;
  checker.expectEqual("weight_data.size", job.op.weights.size, roundUp(sizes.total, unit),
                      text("the bytes that the mask keeps, rounded up to ", unit));
  return sizes;
}

void checkMaskBank(const ConvJob &job, const Checker &checker) {
  const HardwareConfig &config = checker.config();
  const int64_t groupBytes =
      ceilDiv(job.kernelElements() * std::min(job.groupKernels, job.output.channels), 8);
  if (groupBytes >= config.bankBytes() - config.entryBytes)
    checker.warn("wmb_data has ", groupBytes, " bytes for one group, which overflows its bank");
  if (job.op.skipWeightRls && job.mask->runBytes > config.bankBytes())
    checker.warn("skip_weight_rls keeps a mask of ", job.mask->runBytes,
                 " bytes, which overflows its bank");
}

void checkWeightBanks(const ConvJob &job, WeightSizes sizes, const Checker &checker) {
  const ConvOp &op = job.op;
  const HardwareConfig &config = checker.config();
  const int64_t room = int64_t(op.weightBank) * config.bankBytes();
  if (sizes.largestGroup > room)
    checker.fail("deadlock: weight_bank is ", op.weightBank,
                 ", which one group of kernels overflows with ", sizes.largestGroup, " bytes");
  if (sizes.largestGroup + config.entryBytes > room)
    checker.warn("weight_bank is ", op.weightBank, " but must hold one group of kernels, ",
                 sizes.largestGroup, " bytes, and ", config.entryBytes, " more");
  if (op.skipWeightRls && sizes.total > room)
    checker.warn("skip_weight_rls keeps ", sizes.total,
                 " bytes of weights, which overflow weight_bank ", op.weightBank);
}

/// Whether the buffer holds what the job asks to reuse. `kind` is "data" or "weight".
bool checkReuse(StringRef kind, bool asks, bool isKept, bool isUnchanged, const Checker &checker) {
  if (isKept && !asks)
    checker.warn(kind, "_reuse is 0, so what the last convolution kept with skip_", kind,
                 "_rls is never released");
  if (asks && !isKept)
    checker.warn(
        kind,
        "_reuse asks for what is no longer in the buffer: the last convolution must set skip_",
        kind, "_rls");
  if (asks && isKept && !isUnchanged)
    checker.warn(kind,
                 "_reuse asks for what is no longer in the buffer: the banks, the mode or the size "
                 "changed since the last convolution");
  return asks && isKept && isUnchanged;
}

} // namespace

void ConvBufferRules::admitData(ConvJob &job, const Checker &checker) const {
  checkDataBanks(job, checker);
  const ConvOp &op = job.op;
  job.reusesData =
      checkReuse("data", op.dataReuse, last_ && last_->op.skipDataRls,
                 last_ && last_->op.dataBank == op.dataBank && last_->mode == job.mode &&
                     last_->input == job.input && last_->precision == job.precision &&
                     last_->op.inPrecision == op.inPrecision,
                 checker);
  if (job.reusesData) {
    if (job.source.start != last_->source.start)
      checker.warn("data_reuse asks for src_data, but the buffer holds data from another address");
    return;
  }
  checker.reads("src_data", job.source.extent(), dataFetchQueue);
  if (job.secondPlane)
    checker.reads("src_data's second plane", job.secondPlane->extent(), dataFetchQueue);
}

void ConvBufferRules::admitWeights(ConvJob &job, const Checker &checker) const {
  const ConvOp &op = job.op;
  job.reusesWeights = checkReuse(
      "weight", op.weightReuse, last_ && last_->op.skipWeightRls,
      last_ && last_->op.dataBank == op.dataBank && last_->op.weightBank == op.weightBank &&
          last_->mode == job.mode && last_->precision == job.precision &&
          last_->stepLanes == job.stepLanes && last_->output.channels == job.output.channels,
      checker);
  if (job.reusesWeights) {
    if (job.weights.start != last_->weights.start)
      checker.warn(
          "weight_reuse asks for weight_data, but the buffer holds weights from another address");
    return;
  }
  checker.reads("weight_data", job.weights, weightFetchQueue);
  checker.expectInside("weight_data", {job.weights.start, op.weights.size});
  if (!job.mask) {
    const int64_t kernelBytes = job.weights.runBytes / job.output.channels;
    return checkWeightBanks(
        job, {kernelBytes * std::min(job.groupKernels, job.output.channels), job.weights.runBytes},
        checker);
  }
  const DmaExtent groupSizes{checker.place("wgs_data", op.wgs),
                             4 * ceilDiv(job.output.channels, job.groupKernels)};
  checker.reads("wmb_data", *job.mask, weightFetchQueue);
  checker.expectInside("wmb_data", {job.mask->start, op.wmb.size});
  checker.reads("wgs_data", groupSizes, weightFetchQueue);
  checkMaskBank(job, checker);
  checkWeightBanks(job, checkCompression(job, groupSizes, checker), checker);
}

/// In NVIDIA's C model the DMA fetches for the new banks as soon as the old ones are empty. The
/// sequencer clears its counts only when it takes up the operation, and then waits for ever for
/// what has already come.
void ConvBufferRules::checkBankChange(const ConvOp &op, const Checker &checker) const {
  if (last_->op.dataBank != op.dataBank || last_->op.weightBank != op.weightBank)
    checker.warn("data_bank and weight_bank change from ", last_->op.dataBank, " and ",
                 last_->op.weightBank, " to ", op.dataBank, " and ", op.weightBank,
                 " while the last convolution may still run, which can hang NVIDIA's C model; it "
                 "must wait for that one to be completed");
}

void ConvBufferRules::admit(ConvJob &job, bool mayOverlapLast, const Checker &checker) {
  const int banks = checker.config().bankCount, usable = banks - (job.mask ? 1 : 0);
  checker.requireCount("data_bank", job.op.dataBank, banks);
  checker.requireCount("weight_bank", job.op.weightBank, banks);
  if (job.op.dataBank + job.op.weightBank > usable)
    checker.warn("data_bank + weight_bank is ", job.op.dataBank + job.op.weightBank,
                 ", which overflows the ", usable, " banks", job.mask ? " beside the mask's" : "");
  if (mayOverlapLast)
    checkBankChange(job.op, checker);
  admitData(job, checker);
  admitWeights(job, checker);
  last_ = job;
}

} // namespace dlac::nvdla::sim
