// A hardware configuration as plain data. What follows from it (entries per slice, weight order,
// banks needed) is worked out by the compiler and by the simulator, each on its own.
#pragma once

#include "support/Error.h"

#include <string>
#include <vector>

namespace dlac::nvdla {

/// NVIDIA has two designs, whose blocks lie at different offsets: nv_full's fixed one, and the
/// scalable one of every other configuration, which has a configuration ROM.
enum class RegisterMap { Fixed, Scalable };

/// What drives the hardware: NVIDIA's runtime and Linux driver, or a register program.
enum class Runtime { Linux, BareMetal };

/// The defaults are nv_full.
struct HardwareConfig {
  std::string name = "nv_full";
  RegisterMap registerMap = RegisterMap::Fixed;

  int atomBytes = 32; ///< Of feature data in memory.
  int atomicC = 64;   ///< Channels in a block of weights.
  int atomicK = 32;   ///< Kernels in a group of int8 weights; 16-bit groups have half as many.

  int bankCount = 16; ///< The convolution buffer.
  int bankEntries = 256;
  int entryBytes = 128;

  bool hasInt16 = true, hasFp16 = true; ///< Every configuration has int8.
  bool hasWinograd = true, hasCompression = true, hasBatch = true;
  bool hasSdpX1 = true, hasSdpX2 = true, hasSdpY = true, hasSdpLut = true;
  bool hasPdp = true, hasCdp = true, hasRubik = true, hasBdma = true;

  int sdpXThroughput = 16, sdpYThroughput = 4; ///< Elements a cycle.
  int pdpThroughput = 8, cdpThroughput = 8;    ///< Bytes a cycle.
  int memoryBusBytes = 64;
  int burstBeats = 1;         ///< The longest burst on that bus.
  int toleratedLatency = 256; ///< The cycles of memory latency that the read queues are sized for.
  int addressBits = 64;
  bool hasSram = true; ///< The second memory port.

  /// What decides where a weight or an activation lies, in memory and in the buffer.
  std::vector<int64_t> dataLayout() const { return {atomBytes, atomicC, atomicK, entryBytes}; }
  int bankBytes() const { return bankEntries * entryBytes; }
  bool operator==(const HardwareConfig &) const = default;
};

/// NVIDIA's seven.
std::vector<HardwareConfig> builtInConfigs();
bool isBuiltInConfig(StringRef name);

/// Their names, with commas between.
std::string builtInConfigNames();

/// A built-in name, or the path of a JSON file (see docs/simulator.md).
/// Refuses anything else, and a file with an unknown key or an impossible value.
HardwareConfig loadConfig(StringRef nameOrPath);

} // namespace dlac::nvdla
