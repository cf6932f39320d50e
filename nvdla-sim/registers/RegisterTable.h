// Every register of both designs: where it lies, which bits it keeps and what a reset leaves in it.
#pragma once

#include "loadable/Config.h"

#include <optional>

namespace dlac::nvdla::sim {

/// Those from Cdma on have two register groups.
// clang-format off
enum class Block {
  Rom, Glb, Mcif, Cvif, Bdma,
  Cdma, Csc, CmacA, CmacB, Cacc, SdpRdma, Sdp, PdpRdma, Pdp, CdpRdma, Cdp, Rubik,
};
// clang-format on
inline constexpr int blockCount = int(Block::Rubik) + 1;

/// A value that may differ between the two designs.
struct ByMap {
  uint32_t fixed, scalable;

  constexpr ByMap(uint32_t both = 0) : fixed(both), scalable(both) {}
  constexpr ByMap(uint32_t fixed, uint32_t scalable) : fixed(fixed), scalable(scalable) {}
  uint32_t in(RegisterMap map) const { return map == RegisterMap::Fixed ? fixed : scalable; }
};

/// What a register does beyond holding a value.
// clang-format off
enum class RegisterRole {
  Plain, Counter,
  Status, Pointer, Enable, Flush, LutAddress, LutData,
  InterruptMask, InterruptSet, InterruptStatus,
  Push, Launch, QueueStatus, ///< BDMA's.
};
// clang-format on

struct RegisterInfo {
  StringRef name;
  ByMap writableBits, reset;
  RegisterRole role = RegisterRole::Plain;

  bool isInGroups() const { return name.startswith("D_"); }
};

struct RegisterId {
  Block block;
  size_t index; ///< A quarter of its offset in the block.
};

/// As the hardware's manual has it, such as "SDP_RDMA".
StringRef nameOf(Block block);
/// Such as "SDP.D_CVT_SCALE".
std::string nameOf(RegisterId id);
bool hasBlock(const HardwareConfig &config, Block block);

/// By index. The ROM's words are in ConfigRom.h.
ArrayRef<RegisterInfo> registersOf(Block block);

/// Both take names in any letter case.
std::optional<Block> blockNamed(StringRef name);
std::optional<RegisterId> registerNamed(Block block, StringRef name);

/// Offsets are in bytes. The block may be one that a configuration lacks.
std::optional<RegisterId> registerAt(RegisterMap map, uint32_t offset);
uint32_t offsetOf(RegisterMap map, RegisterId id);

} // namespace dlac::nvdla::sim
