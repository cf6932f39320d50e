// NVDLA as the device of a model that also has nodes on the CPU. See docs/fallback.md.
#pragma once

#include "target/Accelerator.h"

namespace dlac::nvdla::backend {

/// `target` is the NVDLA target, which compiles each subgraph.
std::unique_ptr<Accelerator> createAccelerator(const Target &target, const CompileOptions &options);

} // namespace dlac::nvdla::backend
