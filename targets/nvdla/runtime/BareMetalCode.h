// A compiled model as bare-metal code: written for a board, or built and run on the host.
#pragma once

#include "targets/nvdla/Pipeline.h"
#include "targets/nvdla/export/BareMetal.h"
#include "targets/nvdla/runtime/BufferFiles.h"

namespace dlac::nvdla::backend {

/// The inputs and then the outputs.
std::vector<exporter::Port> portsOf(const Compiled &compiled);

exporter::BareMetalOptions bareMetalOptions(const Settings &settings);

void writeBareMetalCode(const Compiled &compiled, const exporter::BareMetalOptions &options,
                        StringRef folder);

/// The code with the board that `nvdla-sim --serve` stands behind, built by $CC.
class SimulatedBoard {
public:
  explicit SimulatedBoard(const Compiled &compiled);

  /// Through model_run_raw.
  Buffers runRaw(const Buffers &inputs) const;
  /// Through model_run, which gives the types that it can. Pixels come from the packed inputs.
  Tensors runTensors(ArrayRef<Tensor> inputs, const Buffers &packed, Buffers &rawOutputs) const;

private:
  /// Gives the outputs that it wrote.
  Buffers run(ArrayRef<std::string> options, const Buffers &inputs,
              const ScratchFolder &files) const;

  const Network &network_;
  const std::vector<exporter::Port> ports_;
  ScratchFolder folder_;
};

} // namespace dlac::nvdla::backend
