#include "nvdla-sim/engines/Convolution.h"

namespace dlac::nvdla::sim {

/// Enough positions to repay preparing the weights, and few enough that their data stays cached.
static int64_t mostPositionsPerBlock(const ConvJob &job, const ConvSequencer &sequencer) {
  constexpr int64_t dataBytes = 2 << 20;
  const int64_t stepCount = sequencer.stepWidths().size(),
                most = sequencer.outputsPerPosition() == 1 ? 102 : 54;
  const int64_t fitting = dataBytes / int64_t(stepCount * stepLanes * sizeof(double));
  // int8 data is not widened to doubles.
  return std::clamp<int64_t>(fitting / rowMultiple * rowMultiple, rowMultiple, most) *
         (job.precision == Precision::Int8 ? 2 : 1);
}

void ConvEngine::run(const ConvJob &job, Sdp &sdp) {
  buffer_.fetch(job, context_.memory);
  const ConvSequencer sequencer(job, buffer_, context_.kernels);
  const int64_t positions = sequencer.positionCount(), panels = sdp.panelCount();
  const int64_t rowGroups = ceilDiv(positions, rowMultiple);
  const int workers = context_.workersFor(rowGroups * job.kernelElements() * job.output.channels);

  // Each block prepares all of its weights and each range of panels all of its data, so the workers
  // share out whichever there is more of.
  int64_t blocks = ceilDiv(positions, mostPositionsPerBlock(job, sequencer));
  const bool sharesPanels = blocks % workers != 0 && positions < job.output.channels;
  const int64_t ranges = sharesPanels ? std::min<int64_t>(workers, panels) : 1;
  blocks = std::min(sharesPanels ? blocks : roundUp(blocks, workers), rowGroups);

  forEachInParallel(workers, blocks * ranges, [&](int worker, int64_t item) {
    const int64_t block = item / ranges, range = item % ranges;
    const int64_t first = block * rowGroups / blocks * rowMultiple;
    const int64_t end = std::min(positions, (block + 1) * rowGroups / blocks * rowMultiple);
    gemms_[worker].select(job, sequencer, first, end - first);
    SdpTile tile(sdp);
    for (int64_t panel = range * panels / ranges; panel < (range + 1) * panels / ranges; ++panel)
      gemms_[worker].computePanel(panel, tile);
  });
}

} // namespace dlac::nvdla::sim
