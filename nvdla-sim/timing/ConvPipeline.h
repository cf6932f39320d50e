// When a convolution's data, weights and sums pass through the CDMA, the CSC and the CACC.
#pragma once

#include "nvdla-sim/plan/Jobs.h"
#include "nvdla-sim/timing/MemoryPort.h"

#include <deque>

namespace dlac::nvdla::sim {

/// What the multipliers take if they never wait.
int64_t multiplierCycles(const ConvJob &job, const HardwareConfig &config);

/// The engines that take a convolution's sums.
struct SumSink {
  double readyAt = 0;
  double engineCycles = 0;   ///< For all sums, at the rate of the slowest engine.
  double memoryCycles = 0;   ///< For their operands and their results.
  double prefetchCycles = 0; ///< Of the data's port, for the operands that are read ahead.
};

/// The data's or the weights' banks: a ring that is filled as fast as it is released.
class BufferRing {
public:
  void setCapacity(int64_t bytes);
  int64_t roomAt(double time);
  /// Gives the time at which the last of the bytes is requested.
  double fill(int64_t bytes, double start, double cycles);
  /// Says when the bytes of the last `fill` are released.
  void hold(int64_t bytes, double until) { held_.push_back({bytes, until}); }
  /// For a convolution that reuses what is there.
  void holdAll(double until);

private:
  struct Held {
    int64_t bytes;
    double until;
  };

  int64_t capacity_ = 0, room_ = 0;
  std::deque<Held> held_;
};

/// Takes the convolutions in their order. Each is fetched while the one before is multiplied.
class ConvPipeline {
public:
  struct Times {
    double fetchStart, lastSum;
  };

  explicit ConvPipeline(const MemoryPort &port) : port_(port) {}

  Times run(const ConvJob &job, double enabledAt, const SumSink &sink);

private:
  const MemoryPort &port_;
  BufferRing data_, weights_;
  double fetchFreeAt_ = 0, sequencerFreeAt_ = 0;
};

} // namespace dlac::nvdla::sim
