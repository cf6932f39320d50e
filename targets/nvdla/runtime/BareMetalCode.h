// A compiled model as bare-metal code: written for a board, or built and run on the host.
#pragma once

#include "targets/nvdla/Pipeline.h"
#include "targets/nvdla/export/BareMetal.h"
#include "targets/nvdla/runtime/BufferFiles.h"

namespace dlac::nvdla::backend {

/// With the model's own shape, and its own type if generated C can convert that.
exporter::Port describeForC(const Network &network, const NamedView &port);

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
  ScratchFolder folder_;
};

} // namespace dlac::nvdla::backend
