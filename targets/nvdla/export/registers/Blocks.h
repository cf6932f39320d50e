// Where NVDLA's registers are, in both of its designs.
#pragma once

#include "loadable/Config.h"

namespace dlac::nvdla::exporter {

enum class Block : uint8_t {
  Glb,
  Bdma,
  Cdma,
  Csc,
  CmacA,
  CmacB,
  Cacc,
  SdpRdma,
  Sdp,
  PdpRdma,
  Pdp,
  CdpRdma,
  Cdp,
  Rubik,
};
inline constexpr int blockCount = 14;

struct Register {
  Block block = Block::Glb;
  uint16_t offset = 0; ///< Bytes from the start of its block.

  /// NVIDIA's name, such as D_OP_ENABLE.
  StringRef name() const;
  /// Whether each of the two groups has one of its own.
  bool isInGroup() const { return name().startswith("D_"); }
  /// Bytes from the start of the device.
  uint32_t address(RegisterMap map) const;

  auto operator<=>(const Register &) const = default;
};

/// The block must have a register of that name.
Register registerOf(Block block, StringRef name);

/// As the testbenches spell it: NVDLA_SDP_RDMA.
std::string nameOf(Block block);

/// What raises an interrupt. The value is the bit of its group 0 in GLB's registers.
enum class InterruptSource : uint8_t {
  Sdp = 0,
  Cdp = 2,
  Pdp = 4,
  Bdma = 6,
  Rubik = 8,
  DataFetched = 16,
  WeightsFetched = 18,
  Cacc = 20,
};
inline constexpr uint32_t allInterrupts = 0x3f03ff;

constexpr uint32_t interruptBit(InterruptSource source, int group) {
  return uint32_t(1) << (int(source) + group);
}

/// As the testbenches spell the interrupt with this bit number: SDP_1.
std::string interruptName(int bitNumber);

} // namespace dlac::nvdla::exporter
