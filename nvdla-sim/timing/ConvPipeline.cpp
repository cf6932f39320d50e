#include "nvdla-sim/timing/ConvPipeline.h"

namespace dlac::nvdla::sim {
namespace {

// Depths of the RTL's pipelines, read from its traces.
constexpr double enableToFetchCycles = 14, fetchSetUpCycles = 15, bufferWriteCycles = 22;
constexpr double stepToSumCycles = 38, releaseCycles = 40, sequencerFlushCycles = 55;

/// The CSC keeps one step's weights for a stripe of output positions.
struct Stripes {
  Stripes(const ConvJob &job, const HardwareConfig &config) {
    const bool isFixed = config.registerMap == RegisterMap::Fixed;
    const bool isImage = job.mode == ConvJob::Mode::Image;
    const int pixels = job.mode == ConvJob::Mode::Winograd ? 4 : 1;
    const int64_t wide = config.atomicK * (config.atomicC >= 4 * config.atomicK ? 4 : 2);
    shortest = isFixed ? config.atomicK / 2 : config.atomicK;
    longest = isImage ? wide : 2 * shortest;
    beforeLast = isImage ? wide : shortest;
    rows = isImage ? job.output.height : 1;
    positions = ceilDiv(job.output.pixelCount(), rows * pixels);
    deliveryRoom = isFixed ? 4096 / (job.groupKernels * pixels) : wide;
  }

  /// Calls `visit` with a length and a count, for one row's stripes in their order.
  void forEach(auto visit) const {
    const int64_t whole = std::max<int64_t>(positions / longest - (positions % longest != 0), 0);
    if (whole > 0)
      visit(longest, whole);
    for (int64_t left = positions - whole * longest; left > 0;) {
      const int64_t length = left <= longest ? left : beforeLast;
      visit(length, 1);
      left -= length;
    }
  }

  int64_t shortest; ///< Loading the next step's weights takes this long.
  int64_t longest, beforeLast;
  int64_t rows, positions; ///< An image's stripes end with each row.
  int64_t deliveryRoom;    ///< The positions whose sums the CACC can keep for the SDP.
};

/// A stripe's last step starts only when the CACC has room for its sums. The scalable design has
/// room for one stripe, so there the SDP idles while the next one's sums are on their way.
class Sequencer {
public:
  Sequencer(const ConvJob &job, const HardwareConfig &config, const SumSink &sink, double start)
      : stepEnd(start), deliveryEnd(sink.readyAt), stripes_(job, config),
        steps_(double(job.stepLanes.size())) {
    const auto positions =
        double(stripes_.rows * stripes_.positions * ceilDiv(job.output.channels, job.groupKernels));
    const double handOver = double(job.groupKernels) / config.sdpXThroughput + 1;
    delivery_ = sink.engineCycles / positions;
    if (config.registerMap == RegisterMap::Scalable)
      delivery_ = std::max(delivery_, handOver);
    memory_ = sink.memoryCycles / positions;
  }

  void runGroup(double operandsAt) {
    stepEnd = std::max(stepEnd, operandsAt);
    repeat(stripes_.rows, [&] {
      stripes_.forEach(
          [&](int64_t length, int64_t count) { repeat(count, [&] { runStripe(length); }); });
    });
  }

  double stepEnd, deliveryEnd;
  double lastStripe = 0;

private:
  /// The pace is steady after a few turns, so the rest is extrapolated.
  void repeat(int64_t count, auto turn) {
    constexpr int64_t settled = 8;
    double stepsBefore = 0, deliveryBefore = 0;
    for (int64_t i = 0; i < std::min(count, settled); ++i) {
      stepsBefore = stepEnd;
      deliveryBefore = deliveryEnd;
      turn();
    }
    if (count <= settled)
      return;
    const double pace = std::max(stepEnd - stepsBefore, deliveryEnd - deliveryBefore);
    stepEnd += pace * double(count - settled);
    deliveryEnd += pace * double(count - settled);
  }

  void runStripe(int64_t length) {
    lastStripe = double(length);
    const auto step = double(std::max(length, stripes_.shortest));
    const double roomAt = deliveryEnd - double(stripes_.deliveryRoom - length) * delivery_;
    const double lastStep = std::max(stepEnd + (steps_ - 1) * step, hasBegun_ ? roomAt : 0);
    stepEnd = lastStep + step;
    deliveryEnd =
        std::max(std::max(deliveryEnd, lastStep + stepToSumCycles) + lastStripe * delivery_,
                 deliveryEnd + lastStripe * memory_);
    hasBegun_ = true;
  }

  const Stripes stripes_;
  const double steps_;
  double delivery_, memory_; ///< Cycles for one position.
  bool hasBegun_ = false;
};

int64_t fetchedDataBytes(const ConvJob &job) {
  return job.source.extent().movedBytes() +
         (job.secondPlane ? job.secondPlane->extent().movedBytes() : 0);
}

/// The scalable CDMA takes an atom a cycle. It pauses after each line, and after every second atom
/// of surfaces 2, 3, 6, 7 and so on.
double unpackingCycles(const ConvJob &job, const HardwareConfig &config) {
  const int64_t rows = job.input.height, width = job.input.width;
  if (config.registerMap == RegisterMap::Fixed || rows * width == 1)
    return 0;
  if (job.mode == ConvJob::Mode::Image) {
    const int64_t rowBytes = (job.op.padXLeft + width + job.op.padXRight) * job.input.channels;
    return double(rows * (ceilDiv(rowBytes, config.atomBytes) + 1));
  }
  const int64_t surfaces = job.source.surfaceCount();
  const int64_t slow = surfaces / 4 * 2 + std::max<int64_t>(surfaces % 4 - 2, 0);
  return double(rows) * (double((surfaces - slow) * (width + 1)) + double(slow * width) * 1.5);
}

} // namespace

int64_t multiplierCycles(const ConvJob &job, const HardwareConfig &config) {
  const Stripes stripes(job, config);
  int64_t step = 0;
  stripes.forEach(
      [&](int64_t length, int64_t count) { step += std::max(length, stripes.shortest) * count; });
  return step * stripes.rows * int64_t(job.stepLanes.size()) *
         ceilDiv(job.output.channels, job.groupKernels);
}

void BufferRing::setCapacity(int64_t bytes) {
  if (std::exchange(capacity_, bytes) == bytes)
    return;
  room_ = bytes;
  held_.clear();
}

int64_t BufferRing::roomAt(double time) {
  for (; !held_.empty() && held_.front().until <= time; held_.pop_front())
    room_ += held_.front().bytes;
  return room_;
}

double BufferRing::fill(int64_t bytes, double start, double cycles) {
  double end = start + cycles;
  for (; room_ < bytes && !held_.empty(); held_.pop_front()) {
    const double lateShare = double(bytes - room_) / double(bytes);
    end = std::max(end, held_.front().until + cycles * lateShare);
    room_ += held_.front().bytes;
  }
  room_ -= bytes;
  return end;
}

void BufferRing::holdAll(double until) {
  held_.assign(1, {capacity_ - roomAt(0), until});
}

ConvPipeline::Times ConvPipeline::run(const ConvJob &job, double enabledAt, const SumSink &sink) {
  const HardwareConfig &config = port_.config;
  data_.setCapacity(int64_t(job.op.dataBank) * config.bankBytes());
  // One request of 8 atoms may wait outside the banks.
  weights_.setCapacity(int64_t(job.op.weightBank) * config.bankBytes() +
                       8 * int64_t(config.atomBytes));
  const double start = std::max(enabledAt + enableToFetchCycles, fetchFreeAt_) + fetchSetUpCycles;
  const double arrival = port_.latency + bufferWriteCycles;

  const int64_t dataBytes = int64_t(job.op.entryPerSlice) * config.entryBytes * job.input.height *
                            job.input.batch / (job.mode == ConvJob::Mode::Winograd ? 4 : 1);
  const int64_t weightBytes = job.weights.movedBytes();
  const MemoryDomain dataDomain = domainOf(job.op.src), weightDomain = domainOf(job.op.weights);
  const double busCycles =
      job.reusesData ? 0 : port_.to(dataDomain).cyclesFor(double(fetchedDataBytes(job)));
  const double weightCycles =
      job.reusesWeights
          ? 0
          : port_.to(weightDomain)
                .cyclesFor(double(weightBytes + (job.mask ? job.mask->movedBytes() : 0)));
  // The two fetches take turns on a port for as long as both have room.
  const auto atOnce = [&](BufferRing &ring, int64_t bytes, double cycles) {
    return cycles * std::clamp(double(ring.roomAt(start)) / double(bytes + 1), 0.0, 1.0);
  };
  double shared = dataDomain != weightDomain
                      ? 0
                      : std::min(atOnce(data_, dataBytes, busCycles),
                                 atOnce(weights_, weightBytes, weightCycles));
  double dataAt = start;
  if (!job.reusesData) {
    const double pauses = std::max(unpackingCycles(job, config) - busCycles, 0.0);
    const double cycles = busCycles + pauses * (1 - shared / busCycles);
    const double prefetch = std::min(sink.prefetchCycles, busCycles);
    dataAt = data_.fill(dataBytes, start + shared + prefetch, cycles) + arrival;
  }

  // No multiplication starts before all data is there.
  Sequencer sequencer(job, config, sink, std::max(sequencerFreeAt_, dataAt));
  double requestedAt = start, weightsAt = start;
  for (int64_t first = 0; first < job.output.channels; first += job.groupKernels) {
    const int64_t kernels = std::min<int64_t>(job.groupKernels, job.output.channels - first);
    const int64_t bytes = weightBytes * kernels / job.output.channels;
    if (!job.reusesWeights) {
      const double cycles = weightCycles * double(kernels) / job.output.channels;
      const double lost = std::min(shared, cycles);
      shared -= lost;
      requestedAt = weights_.fill(bytes, requestedAt + lost, cycles);
      weightsAt = requestedAt + arrival;
    }
    sequencer.runGroup(weightsAt);
    if (!job.reusesWeights)
      weights_.hold(bytes, sequencer.stepEnd + releaseCycles);
  }

  const double releasedAt = sequencer.stepEnd + releaseCycles;
  if (job.reusesWeights)
    weights_.holdAll(releasedAt);
  if (job.reusesData)
    data_.holdAll(releasedAt);
  else
    data_.hold(dataBytes, releasedAt);
  fetchFreeAt_ = std::max(dataAt, weightsAt);
  sequencerFreeAt_ = sequencer.stepEnd + sequencer.lastStripe + sequencerFlushCycles;
  return {start, sequencer.deliveryEnd};
}

} // namespace dlac::nvdla::sim
