// A schedule's tiles as descriptors, before they are linked into tasks.
#pragma once

#include "targets/nvdla/codegen/Memories.h"

namespace dlac::nvdla::backend {

struct Command {
  std::variant<Operation, EmuOp> work;
  const Layer *layer = nullptr;
  /// What its lookup table holds, if it uses one.
  const LutFunction *lutFunction = nullptr;
  /// It is the first command of a pass of the schedule.
  bool startsPass = false;
  const Tile *tile = nullptr;

  Operation *operation() { return std::get_if<Operation>(&work); }
  const Operation *operation() const { return std::get_if<Operation>(&work); }
};

/// A fused operation follows the one that feeds it.
std::vector<Command> generateCommands(const Schedule &schedule, const Hardware &hardware,
                                      Memories &memories);

/// What the generators of one layer share.
struct LayerEmitter {
  const Layer &layer;
  /// At the layer's precision.
  const Hardware hardware;
  Memories &memories;
  std::vector<Command> &commands;

  template <class Descriptor>
  void add(const Descriptor &descriptor, const LutFunction *lutFunction = nullptr) const {
    commands.push_back({Operation{descriptor}, &layer, lutFunction});
  }
};

/// The SDP and the PDP behind a layer's head. It stores the steps' constants once for all tiles.
class TailEmitter {
public:
  explicit TailEmitter(const LayerEmitter &emitter);

  void emit(const Tile &tile, const DataCube &source, ConvMode mode = ConvMode::Direct) const;

private:
  /// Where a stage's operands are, if they are in memory.
  struct OperandSource {
    /// Null if they are constants.
    const SdpStep *tensorStep = nullptr;
    DataCube constants;
    int64_t bytesPerLane = 0;
  };

  int64_t paddedLanes() const;
  void storeConstants(size_t stage, Bytes bytes);
  void encodeInHalves();
  void encodeInIntegers();
  DataCube operandCube(const OperandSource &source, const Tile &tile) const;
  void emitPooling(const Tile &tile, const DataCube &source, const DataCube &destination) const;

  const LayerEmitter &emitter_;
  SdpOp sdp_;
  std::array<OperandSource, 3> operands_;
  const LutFunction *lutFunction_ = nullptr;
};

/// An SDP operation that only copies, until its stages are set.
SdpOp plainSdp(const Hardware &hardware);

/// What all tiles of this tile's kernels have in common. It stores their weights, in DRAM.
nvdla::ConvOp describeChunk(const LayerEmitter &emitter, const Tile &tile);
/// Adds what is the tile's own.
nvdla::ConvOp describeConvolution(const LayerEmitter &emitter, const Tile &tile, nvdla::ConvOp op);

/// These copy bytes, whatever the layer's precision.
SdpOp describeSlide(const LayerEmitter &emitter, const Tile &tile);
PdpOp describePrefetch(const Hardware &hardware, const Tile &tile, const DataCube &weights);

Lut encodeLut(const LutFunction &lutFunction);

} // namespace dlac::nvdla::backend
