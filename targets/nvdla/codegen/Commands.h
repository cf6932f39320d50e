// A network's layers as hardware operations, tile by tile, before they are linked into tasks.
#pragma once

#include "targets/nvdla/Settings.h"
#include "targets/nvdla/codegen/Memories.h"
#include "targets/nvdla/schedule/Tiling.h"

namespace dlac::nvdla::backend {

struct Command {
  std::variant<Operation, EmuOp> work;
  const Layer *layer = nullptr;
  /// What its lookup table holds, if it uses one.
  const LutFunction *lutFunction = nullptr;
  /// It and those that follow may depend on the layer's commands before it.
  bool startsPass = false;

  Operation *operation() { return std::get_if<Operation>(&work); }
  const Operation *operation() const { return std::get_if<Operation>(&work); }
};

/// A fused operation follows the one that feeds it.
std::vector<Command> generateCommands(const Network &network, const Settings &settings,
                                      Memories &memories);

/// What the generators of one layer share.
struct LayerEmitter {
  const Layer &layer;
  const Settings &settings;
  Memories &memories;
  std::vector<Command> &commands;

  /// At the layer's precision.
  const Hardware target = hardwareOf(layer, settings.hardware);

  const Hardware &hardware() const { return target; }
  /// Refuses the layer if so many more commands put the model over its budget.
  void requireRoomFor(int64_t count) const {
    if (int64_t(commands.size()) + count > budget::kOperations)
      refuseOperations(layer);
  }
  template <class Descriptor>
  void add(const Descriptor &descriptor, const LutFunction *lutFunction = nullptr) const {
    requireRoomFor(1);
    commands.push_back({Operation{descriptor}, &layer, lutFunction});
  }
};

/// Some channels of one tile.
struct Tile {
  Span channels;
  AxisTile rows, columns;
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

void emitConvolution(const LayerEmitter &emitter);
/// Copies the layer's input region to its output region, atom by atom.
void emitCopy(const LayerEmitter &emitter);
void emitRearrangement(const LayerEmitter &emitter);

Lut encodeLut(const LutFunction &lutFunction);

} // namespace dlac::nvdla::backend
