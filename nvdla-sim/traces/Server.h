// The register protocol, with which another program drives the simulated hardware through two
// pipes. docs/traces.md describes it.
#pragma once

#include "nvdla-sim/Simulator.h"

#include <cstdio>

namespace dlac::nvdla::sim {

/// Answers requests until their end. Refuses at the first error, and under `strict` at the first
/// broken rule; otherwise those go to `onWarning`.
void serve(std::FILE *requests, llvm::raw_ostream &answers, const Options &options,
           const std::function<void(const std::string &)> &onWarning);

} // namespace dlac::nvdla::sim
