// Executes planned layers, each job on its engine.
#pragma once

#include "nvdla-sim/engines/Convolution.h"
#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {

class LayerRunner {
public:
  using OptionalCube = std::optional<CubeData>;

  LayerRunner(SimulatedMemory &memory, const Options &options);

  void run(const FusedOperations &layer);
  /// What each operation of the last layer produced.
  ArrayRef<OptionalCube> results() const { return results_; }

private:
  CubeData store(const Cube &destination, CubeData result);
  OptionalCube execute(const ConvJob &job);
  OptionalCube execute(const SdpJob &job);
  OptionalCube execute(const PdpJob &job);
  OptionalCube execute(const CdpJob &job);
  OptionalCube execute(const RubikJob &job);
  OptionalCube execute(const BdmaJob &job);
  OptionalCube execute(const EmuJob &job);

  SimulatedMemory &memory_;
  const EngineContext context_;
  ConvEngine conv_;
  const FusedOperations *layer_ = nullptr;
  std::vector<OptionalCube> results_; ///< Of the layer's operations so far.
};

} // namespace dlac::nvdla::sim
