// What an operation's descriptor asks of the registers. A register that the operation's mode
// ignores is left out, and so keeps whatever it holds.
#pragma once

#include "targets/nvdla/export/registers/Blocks.h"
#include "targets/nvdla/export/registers/MemoryMap.h"

#include <llvm/ADT/Twine.h>

namespace dlac::nvdla::exporter {

/// A number, or a half of an address that is known only when the program runs.
struct Word {
  enum class Kind : uint8_t { Number, AddressLow, AddressHigh };

  Kind kind = Kind::Number;
  Region region = Region::Weights;
  /// For the low half, the offset in the region. No region crosses a multiple of 4 GiB, so the high
  /// half has none.
  uint32_t number = 0;

  bool operator==(const Word &) const = default;
};

struct Write {
  Register to;
  Word word;
};

/// Collects the writes of one operation.
class Fields {
public:
  Fields(const Loadable &loadable, size_t task, const HardwareConfig &config, MemoryMap &memories)
      : config(config), loadable_(loadable), task_(task), memories_(memories) {}

  /// The writes that follow go to this block.
  void in(Block block) { block_ = block; }
  void set(const llvm::Twine &name, uint32_t number);
  /// The registers are `stem` with _LOW and _HIGH, and then `suffix`.
  void setAddress(const llvm::Twine &stem, Place place, StringRef suffix = "");
  /// NAME_BASE_ADDR, NAME_LINE_STRIDE and NAME_SURFACE_STRIDE.
  void setCube(const llvm::Twine &name, const DataCube &cube);

  /// Refuses an address whose memory is not of the kind that `location` names.
  Place placeOf(int16_t position, uint32_t offset, Location location) const;
  Place placeOf(const DataCube &cube) const {
    return placeOf(cube.address, cube.offset, cube.type);
  }

  const HardwareConfig &config;
  std::vector<Write> writes;

private:
  void add(const llvm::Twine &name, Word word);

  const Loadable &loadable_;
  size_t task_;
  MemoryMap &memories_;
  Block block_ = Block::Glb;
};

/// Two 16-bit fields in one register.
constexpr uint32_t halves(int32_t low, int32_t high) {
  return uint16_t(low) | uint32_t(uint16_t(high)) << 16;
}

/// The bit that picks the memory port.
constexpr uint32_t ramType(Location location) {
  return location != Location::Sram;
}

/// Each visits the blocks that it uses in the order in which they are enabled.
void addFields(const ConvOp &op, Fields &fields);
void addFields(const SdpOp &op, Fields &fields);
void addFields(const PdpOp &op, Fields &fields);
void addFields(const CdpOp &op, Fields &fields);
void addFields(const RubikOp &op, Fields &fields);
/// Each transfer ends with a write to CFG_OP, which queues it.
void addFields(const BdmaOp &op, Fields &fields);
/// All of a LUT but its entries, for the SDP or the CDP.
void addFields(const Lut &lut, Block block, Fields &fields);

} // namespace dlac::nvdla::exporter
