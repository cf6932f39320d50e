// Self-checking tests for NVIDIA's testbenches. The expected results are the simulator's.
#pragma once

#include "nvdla-sim/Simulator.h"

namespace dlac::nvdla::exporter {

enum class TraceFormat { Cfg, Txn };

/// `inputs` are the raw buffers. `name` is that of a .cfg file.
void writeTrace(const Loadable &loadable, ArrayRef<ArrayRef<uint8_t>> inputs, sim::Options options,
                TraceFormat format, StringRef name, StringRef folder);

/// Seeded bytes for each input: any integers, or fp16 numbers between -1 and 1.
std::vector<std::vector<uint8_t>> randomInputs(const Loadable &loadable);

} // namespace dlac::nvdla::exporter
