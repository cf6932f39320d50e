// A loadable as one straight list of register writes and waits.
//
// Groups are counted from the one that each block runs next when the program starts: group 0 after
// a reset. The program assumes nothing else about the registers.
#pragma once

#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {

/// Points a block's S_POINTER at the group that the next writes are for.
struct SelectGroup {
  Block block;
  int group;
};

/// Writes each entry in turn to the block's S_LUT_ACCESS_DATA.
struct WriteTable {
  Block block;
  std::vector<uint16_t> entries;
};

/// Waits until the convolution buffer has cleared itself after a reset.
struct AwaitFlush {};

/// Waits until all the `awaited` bits of the interrupt status are set, and clears `cleared`. Those
/// include a completed convolution's fetches, which a later one may be awaited by.
struct AwaitInterrupts {
  uint32_t awaited = 0, cleared = 0;
  std::string layer;
};

/// An operation of NVIDIA's runtime. The device is idle meanwhile.
struct CpuTask {
  EmuOp op;
  size_t operationsBefore = 0; ///< In this task and all that run before it.
  Place source, destination;
  std::string layer;

  int atomBytes() const { return op.src.format == EmuFormat::Int8X8 ? 8 : 32; }
  /// From the first byte of `buffer`, which is op.src or op.dst, to its last.
  uint32_t spanOf(const EmuBuffer &buffer) const;
};

using Step = std::variant<Write, SelectGroup, WriteTable, AwaitFlush, AwaitInterrupts, CpuTask>;

struct RegisterProgram {
  HardwareConfig config;
  MemoryMap memories;
  std::vector<Step> steps;
  /// The blocks with groups that it uses.
  std::vector<Block> blocks;
  size_t operationCount = 0;
};

/// The loadable has passed the simulator's checks, and outlives the program.
RegisterProgram buildRegisterProgram(const Loadable &loadable, const HardwareConfig &config,
                                     DescriptorLayout descriptors);

/// The bits of both groups for each interrupt that follows the block's groups.
uint32_t interruptsOf(Block block);

} // namespace dlac::nvdla::exporter
