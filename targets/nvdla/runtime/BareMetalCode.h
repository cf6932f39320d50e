// A compiled model as bare-metal code: written for a board, or built and run on the host.
#pragma once

#include "support/system/Files.h"
#include "targets/nvdla/Pipeline.h"
#include "targets/nvdla/export/BareMetal.h"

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

  /// It takes --input and --output-prefix.
  std::string program() const { return folder_.file("program"); }

private:
  ScratchFolder folder_;
};

} // namespace dlac::nvdla::backend
