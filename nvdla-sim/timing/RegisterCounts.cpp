#include "nvdla-sim/timing/RegisterCounts.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

/// Both tables, and their ranges and slopes.
constexpr int lutWrites = 65 + 257 + 16;

/// Lists an operation's settings, each with the number of registers that it goes into, and counts
/// the registers whose setting is not what the group holds.
class ChangedRegisters {
public:
  explicit ChangedRegisters(std::vector<size_t> &group) : group_(group) {}

  void operator()(const ConvJob &job) {
    const ConvOp &op = job.op;
    add(17, op.convMode, op.outPrecision, op.batch);
    add(2, op.dataReuse, op.weightReuse, op.skipDataRls, op.skipWeightRls);
    add(3, op.dst.width, op.dst.height);
    add(4, op.dst.channel);
    add(1, op.dst.lineStride);
    add(1, op.dst.surfStride);
    add(4, op.src.width, op.src.height);
    add(2, op.src.channel);
    add(2, op.entryPerSlice);
    add(2, op.weights.size);
    add(1, op.bytesPerKernel);
    add(1, op.kernelWidthCsc, op.kernelHeightCsc);
    add(2, op.dataBank, op.weightBank);
    add(2, op.convStrideX, op.convStrideY);
    add(1, op.dilationX, op.dilationY);
    add(2, op.padXLeft, op.padXRight, op.padYTop, op.padYBottom);
    add(2, op.padVal);
    add(job.mode == ConvJob::Mode::Image ? 8 : 3, op.dataFormat, op.inCvt.enable);
    add(1, op.weights.address, op.weights.offset);
    add(job.mask ? 4 : 0, op.wmb.address, op.wmb.offset);
    addCube(job.source);
  }

  void operator()(const SdpJob &job) {
    const int copies = job.source || readsStageOperands(job) ? 2 : 1;
    add(1 + copies, job.sourcePrecision, bool(job.source), bool(job.destination));
    addSizes(copies, job.result);
    addCube(job.source);
    addCube(job.destination);
    add(bool(job.source) + bool(job.destination));
    add(1, job.outCvt.offset);
    add(1, job.outCvt.scale);
    add(1, job.outCvt.truncate);
    for (size_t i = 0; i < 3; ++i) {
      const SdpStageJob stage = i < job.stages.size() ? job.stages[i] : SdpStageJob{};
      add(copies, stage.type, stage.mode, stage.act, stage.aluType);
      add(stage.usesAlu(), stage.mode, stage.shiftValue);
      add(stage.enable, stage.mode, stage.truncate);
      add(stage.usesAlu() && !stage.operands, stage.aluOperand);
      add(stage.usesMultiplier() && !stage.operands, stage.mulOperand);
      addCube(stage.operands);
    }
  }

  void operator()(const PdpJob &job) {
    const PdpOp &op = job.op;
    const bool reads = op.src.type != Location::OnTheFly;
    add(reads ? 9 : 5, reads, op.precision, op.splitNum);
    add(reads ? 4 : 2, op.poolWidth, op.poolHeight, op.strideX, op.strideY, op.padLeft);
    add(op.poolMode == PoolMode::Average ? 9 : 0, op.poolWidth, op.paddingValue[0]);
    addSizes(1 + reads, job.source);
    addSizes(1, job.destination);
    addCube(reads ? std::optional(job.source) : std::nullopt);
    addCube(job.destination);
  }

  void operator()(const CdpJob &job) {
    const CdpOp &op = job.op;
    add(6, op.inPrecision, op.localSize, op.bypassSqsum);
    for (const Converter &converter : {op.inCvt, op.outCvt})
      add(3, converter.offset, converter.scale, converter.truncate);
    addSizes(1, job.source);
    addCube(job.source);
    addCube(job.destination);
  }

  void operator()(const RubikJob &job) {
    add(6, job.op.mode, job.op.strideX, job.op.strideY);
    addSizes(1, job.source);
    addCube(job.source);
    addCube(job.destination);
  }

  /// It has no groups. Mostly the two addresses change, and one more write queues the transfer.
  void operator()(const BdmaJob &job) { count += 8 + 3 * int64_t(job.transfers.size()); }
  void operator()(const EmuJob &) {}

  static bool readsStageOperands(const SdpJob &job) {
    return llvm::any_of(job.stages, [](const SdpStageJob &stage) { return stage.operands; });
  }

  int64_t count = 0;

private:
  void add(int registers, const auto &...values) {
    const size_t setting = llvm::hash_combine(registers, values...);
    group_.resize(std::max(group_.size(), ++position_));
    if (registers > 0 && std::exchange(group_[position_ - 1], setting) != setting)
      count += registers;
  }

  void addSizes(int registers, const Shape &shape) {
    for (int32_t size : {shape.width, shape.height, shape.channels})
      add(registers, size);
  }

  void addCube(const std::optional<Cube> &used) {
    const Cube cube = used.value_or(Cube{});
    add(bool(used), cube.start.memory, cube.start.offset);
    add(bool(used), cube.lineStride);
    add(bool(used), cube.surfaceStride);
  }

  std::vector<size_t> &group_;
  size_t position_ = 0;
};

/// 0 if the operation has no LUT.
size_t lutDigest(const PlannedOperation &operation) {
  const auto *sdp = std::get_if<SdpJob>(&operation.job);
  const auto *cdp = std::get_if<CdpJob>(&operation.job);
  const Lut *lut = sdp ? sdp->lut.get() : cdp ? cdp->lut.get() : nullptr;
  if (!lut)
    return 0;
  return llvm::hash_combine(ArrayRef<int16_t>(lut->le.entries), ArrayRef<int16_t>(lut->lo.entries));
}

} // namespace

int blockCount(const PlannedOperation &operation) {
  if (const auto *sdp = std::get_if<SdpJob>(&operation.job))
    return 1 + (sdp->source || ChangedRegisters::readsStageOperands(*sdp));
  if (const auto *pdp = std::get_if<PdpJob>(&operation.job))
    return 1 + (pdp->op.src.type != Location::OnTheFly);
  if (std::holds_alternative<ConvJob>(operation.job))
    return 5;
  return std::holds_alternative<CdpJob>(operation.job) ? 2 : 1;
}

bool RegisterCounts::changesLut(const PlannedOperation &operation) const {
  const size_t digest = lutDigest(operation);
  return digest != 0 && digest != lut_;
}

int64_t RegisterCounts::program(const PlannedOperation &operation) {
  ChangedRegisters changed(groups_[next_++ % 2]);
  std::visit(changed, operation.job);
  if (!changesLut(operation))
    return changed.count;
  lut_ = lutDigest(operation);
  return changed.count + lutWrites;
}

} // namespace dlac::nvdla::sim
