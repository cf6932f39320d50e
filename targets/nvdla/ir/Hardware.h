// The hardware as the compiler sees it: a configuration at one precision, in a system.
#pragma once

#include "loadable/Config.h"
#include "loadable/Descriptors.h"
#include "support/Math.h"

#include <algorithm>

namespace dlac::nvdla::backend {

/// What the registers can hold, in every configuration.
namespace limit {
constexpr int64_t kCubeSize = 8192;
constexpr int64_t kConvRows = 3840;
constexpr int64_t kConvKernel = 32;
constexpr int64_t kConvStride = 8;
constexpr int64_t kConvDilation = 32;
constexpr int64_t kConvPadBefore = 31;
constexpr int64_t kConvPadAfter = 63;
constexpr int64_t kConvOutputPixels = 1 << 21;
constexpr int64_t kKernelBytes = 1 << 18;
constexpr int64_t kSliceEntries = 4096;
constexpr int64_t kWinogradSliceEntries = 1024;
constexpr int64_t kImageKernelChannels = 128;
constexpr int64_t kPoolKernel = 8;
constexpr int64_t kPoolStride = 8;
constexpr int64_t kLrnWindow = 9;
constexpr int64_t kWeightAlignmentBytes = 256;
/// Offsets in a memory have 32 bits.
constexpr int64_t kMemoryBytes = UINT32_MAX;
} // namespace limit

/// What NVIDIA's runtime and Linux driver can load.
namespace driver {
constexpr int64_t kPoolBytes = 1 << 30;
/// The next power of two would leave no room for the descriptors.
constexpr int64_t kLargestMemoryBytes = kPoolBytes / 2;
/// A process usually may have 1024, and needs some of its own.
constexpr int64_t kOpenFiles = 1000;
/// The runtime reads their ids as signed 16-bit numbers.
constexpr int64_t kAddresses = 1 << 15;
/// Each waits for a poll that comes every 500 ms.
constexpr int64_t kTolerableCpuTasks = 4;
} // namespace driver

/// What the compiler takes on. Past these, a loadable would near the 2 GiB at which its format
/// ends, or take minutes to write.
namespace budget {
constexpr int64_t kAxisSize = 1 << 24;
constexpr int64_t kLayersPerNode = 1 << 16;
constexpr int64_t kOperations = 1 << 20;
/// With the zeros that compression drops.
constexpr int64_t kWeights = int64_t(1) << 31;
/// What NVIDIA's testbench has.
constexpr int64_t kSramBytes = 256 << 20;
} // namespace budget

/// What the driver takes to write the entries of a lookup table.
constexpr int64_t kTableLoadCycles = 1350;

struct Hardware {
  HardwareConfig config;
  Precision precision = Precision::Fp16;
  double clockMHz = 1000;
  double dramBytesPerCycle = 20;
  double memoryLatency = 32; ///< In cycles.
  /// The runtime of 2018 runs only the first operation of a CPU task, and only in fp16.
  bool hasRuntimeOf2018 = false;
  Runtime runtime = Runtime::Linux;
  /// Behind the second memory port. It moves a beat a cycle each way, with DRAM's latency.
  int64_t sramBytes = 0;
  /// The user wants a Softmax as a task of the runtime, although the engines could do it.
  bool prefersCpuSoftmax = false;

  Hardware at(Precision other) const {
    Hardware hardware = *this;
    hardware.precision = other;
    return hardware;
  }

  int64_t elementBytes() const { return precision == Precision::Int8 ? 1 : 2; }
  int64_t atomBytes() const { return config.atomBytes; }
  /// The channels of one pixel that lie together in memory.
  int64_t atomLanes() const { return atomBytes() / elementBytes(); }
  int64_t surfaces(int64_t channels) const { return ceilDiv(channels, atomLanes()); }
  int64_t featureBytes(int64_t channels, int64_t pixels) const {
    return surfaces(channels) * pixels * atomBytes();
  }
  /// The kernels that the multipliers work on at once.
  int64_t groupKernels() const { return config.atomicK / elementBytes(); }
  /// The most lanes for which a group of kernels leaves half of the buffer to the data.
  int64_t mostDepth(int64_t taps) const {
    const int64_t lanes = config.bankCount * config.bankBytes() / 2 / config.atomicK / taps;
    return std::min(lanes, limit::kCubeSize) / atomLanes() * atomLanes();
  }

  /// Whether the limits in `driver` hold.
  bool isUnderLinux() const { return runtime == Runtime::Linux; }
  bool isBareMetal() const { return runtime == Runtime::BareMetal; }
  int64_t largestMemoryBytes() const {
    return isUnderLinux() ? driver::kLargestMemoryBytes : limit::kMemoryBytes;
  }
};

} // namespace dlac::nvdla::backend
