// The schedule: a network's layers as tiles in their order of execution, with the memory that each
// reads and writes. It has no addresses, and codegen turns it into descriptors without a choice.
#pragma once

#include "targets/nvdla/Settings.h"
#include "targets/nvdla/schedule/Tiling.h"

namespace dlac::nvdla::backend {

/// A data cube before allocation: surfaces of rows of atoms, or the rows of an image.
struct Cube {
  Location memory = Location::Dram;
  /// The feature that owns the bytes, or null for the staging buffer.
  Feature *owner = nullptr;
  /// From the start of the owner, as if all its rows were in memory.
  int64_t offsetBytes = 0;
  int64_t channels = 0, surfaces = 1, height = 1, width = 1;
  /// A copy may have any strides, also 0.
  int64_t lineBytes = 0, surfaceBytes = 0;
  /// The row that is then at the top of the owner's rolling buffer.
  int64_t firstHeldRow = 0;

  int64_t atoms() const { return surfaces * height * width; }
};

/// The spans may reach into the rows and columns that the owner only stores.
Cube cubeOf(const Network &network, const Box &box);

/// With the offset and the strides that it has in its owner's rolling buffer, if there is one.
Cube asHeld(const Network &network, Cube cube);

/// How a convolution's tile uses the convolution buffer (CBUF).
struct ConvBufferUse {
  /// The input lanes that its kernels read.
  Span lanes;
  int64_t dataBanks = 0, weightBanks = 0;
  /// What one input row takes.
  int64_t sliceEntries = 0;
  /// It finds its weights there, and it leaves them for the next convolution.
  bool reusesWeights = false, keepsWeights = false;
  /// Likewise for its input.
  bool reusesInput = false, keepsInput = false;
};

/// One chain of fused hardware operations, or one row of a softmax on the CPU.
struct Tile {
  /// A stream is the SDP, the PDP or both, or the CDP. A copy is the SDP with no stage.
  /// A slide is a copy of rows of the layer's output to the top of their rolling buffer. A prefetch
  /// is the PDP copying some of the layer's weights to SRAM, beside the tile before it.
  enum class Kind { Convolution, Stream, Copy, Softmax, Slide, Prefetch };

  Kind kind = Kind::Stream;
  /// Of a convolution or a stream: what it computes of the layer.
  Span channels;
  AxisTile rows, columns;
  Cube input, output;
  /// One for each of the layer's steps that reads a tensor.
  SmallVector<Cube, 0> operands;
  /// Computed weights, as one row of atoms.
  std::optional<Cube> weights;
  ConvBufferUse buffer;
  int64_t cycles = 0;
  const Layer *layer = nullptr;
  /// The tiles of a pass may overlap in time, so none reads what another writes.
  bool startsPass = false;
  /// The bytes of SRAM that a convolution takes its weights from, or that a prefetch fills.
  Span sramWeights;
  /// Of a prefetch, which has no cubes: where it starts in the packed weights of its channels.
  int64_t firstWeightByte = 0;

  bool onlyMovesData() const { return kind == Kind::Slide || kind == Kind::Prefetch; }
};

/// It points into its network, whose layers must then stay as they are.
struct Schedule {
  std::vector<Tile> tiles;
  /// What a copy holds between its passes. All copies share it.
  int64_t stagingBytes = 0;
  /// The descriptors that the tiles take.
  int64_t operationCount = 0;
  /// Up to the last byte that is used.
  int64_t sramBytes = 0;

  int64_t cycles() const;
};

/// The layers keep their order, and the convolutions have their plans. Refuses a network that is
/// past the budget of operations, or whose features the driver cannot hold.
Schedule buildSchedule(const Network &network, const Settings &settings);
/// Of one layer, which need not be in the network yet.
Schedule buildSchedule(const Network &network, const Layer &layer, const Settings &settings);

/// Refuses a schedule unless its tiles write each layer's output exactly once, read only what an
/// earlier pass wrote, and keep within the convolution buffer, the SRAM and the registers' limits.
void verifySchedule(const Network &network, const Schedule &schedule);

/// A line for each tile, as comments of the machine IR.
std::string printSchedule(const Network &network, const Schedule &schedule);

} // namespace dlac::nvdla::backend
