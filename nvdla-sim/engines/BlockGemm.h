// The multiplier array and the accumulator, for a block of a convolution's positions.
//
// Integer sums come straight from a GEMM. An fp16 sum is not the exact one, because the
// array truncates its smaller products, but the SDP rounds most of the difference away. So each
// output gets only as much work as it takes to know its rounded result:
//  1. the exact sum, from a GEMM in doubles, with a bound on what truncation can take;
//  2. an estimate of that loss from each lane's low bits;
//  3. the carry-save steps themselves.
#pragma once

#include "nvdla-sim/engines/ConvSequencer.h"
#include "nvdla-sim/engines/Sdp.h"

namespace dlac::nvdla::sim {

/// One thread's own. It keeps its buffers from block to block to spare the allocations.
class BlockGemm {
public:
  explicit BlockGemm(const EngineContext &context)
      : kernels_(context.kernels), isOracle_(context.isScalarOracle) {}

  /// Gathers the data of some positions. `job` and `sequencer` must last while they are computed.
  void select(const ConvJob &job, const ConvSequencer &sequencer, int64_t firstPosition,
              size_t positionCount);
  /// Computes those positions for one panel of kernels, and hands them to the SDP.
  void computePanel(int32_t panel, SdpTile &sdp);

private:
  /// How the lanes of a step make up one output of a position.
  struct OutputRule {
    alignas(64) std::array<int16_t, stepLanes> signs;
    double marginBelow, marginAbove; ///< Per unit of the bound from Kernels::boundPanel.
  };

  /// A tile's values are ordered by output of the position, then position, then kernel.
  struct Output {
    size_t ofPosition, row, kernel;
  };

  void makeRules();
  void prepareData();
  OperandMatrix &arranged(OperandMatrix &matrix, OperandMatrix &room) const;
  size_t arrangedStepCount() const;
  int arrangedWidth(size_t step) const;
  template <class Sum>
  void multiply(std::vector<Sum> &sums);
  void bound();

  size_t planeSize() const { return rowCount_ * panelKernels; }
  Output outputAt(size_t index) const;
  std::pair<float, float> estimateFloat(Output output);
  float exactFloat(Output output, bool mayBeNan);
  int64_t exactInteger(Output output);

  template <class Sum>
  void deliverIntegers(std::vector<Sum> &sums, SdpTile &sdp);
  void deliverIntervals(SdpTile &sdp);
  void deliverAsOracle(SdpTile &sdp);

  const Kernels &kernels_;
  const bool isOracle_;

  const ConvJob *job_ = nullptr;
  const ConvSequencer *sequencer_ = nullptr;
  ArrayRef<int> widths_;
  size_t positionCount_ = 0, rowCount_ = 0;
  bool isFloat_ = false, isWinograd_ = false, sumsFitInt32_ = false;
  std::vector<OutputRule> rules_;
  std::vector<Pixel> pixels_;

  OperandMatrix data_, weights_, regroupedData_, regroupedWeights_;
  std::vector<double> dataValues_, sums_, bounds_;
  std::vector<StepSummary> dataSummaries_;
  std::vector<int32_t> byteSums_, integers_;
  std::vector<float> least_, most_;
};

} // namespace dlac::nvdla::sim
