// Each engine's rules. A function checks a descriptor and turns it into the engine's job.
#pragma once

#include "nvdla-sim/plan/rules/Checker.h"

namespace dlac::nvdla::sim {

/// Follows what the convolution buffer holds from one convolution to the next.
class ConvBufferRules {
public:
  /// Checks banks and reuse, decides what the job reuses, and notes what it fetches.
  /// `mayOverlapLast` if it can be enabled before the last convolution has completed.
  void admit(ConvJob &job, bool mayOverlapLast, const Checker &checker);
  /// Whether the last convolution left anything unreleased.
  bool holdsAnything() const { return last_ && (last_->op.skipDataRls || last_->op.skipWeightRls); }

private:
  void checkBankChange(const ConvOp &op, const Checker &checker) const;
  void admitData(ConvJob &job, const Checker &checker) const;
  void admitWeights(ConvJob &job, const Checker &checker) const;

  std::optional<ConvJob> last_;
};

/// The table that an engine holds, which stays until an operation loads another.
class LutRules {
public:
  void startTask(std::vector<Lut> luts);
  /// For an operation of the SDP or the CDP. Null unless `isUsed`.
  std::shared_ptr<const Lut> load(Engine engine, int16_t index, Precision precision, bool isUsed,
                                  const Checker &checker);

private:
  std::vector<std::shared_ptr<const Lut>> luts_;
  std::array<std::shared_ptr<const Lut>, engineCount> loaded_;
};

/// The sizes of the memories must be known to be modest.
void checkDriverLimits(const Loadable &loadable, std::vector<std::string> &warnings);
/// `pixelBytes` are those of the first plane.
void checkImageFaults(const ConvJob &job, int pixelBytes, const Checker &checker);

ConvJob planConv(const ConvOp &op, const Checker &checker);
/// `feeder` is the job that feeds it on the fly, if any.
SdpJob planSdp(const SdpOp &op, const ConvJob *feeder, LutRules &luts, const Checker &checker);
PdpJob planPdp(const PdpOp &op, const SdpJob *feeder, const Checker &checker);
CdpJob planCdp(const CdpOp &op, LutRules &luts, const Checker &checker);
RubikJob planRubik(const RubikOp &op, const Checker &checker);
BdmaJob planBdma(const BdmaOp &op, const Checker &checker);
EmuJob planEmu(const EmuOp &op, const Checker &checker);

} // namespace dlac::nvdla::sim
