// Holds builds with SRAM to the bytes of the same build without.
#pragma once

#include "targets/nvdla/runtime/NvdlaProgram.h"
#include "tests/unit/nvdla/Harness.h"

namespace dlac::nvdla_test {

const nvdla::backend::Compiled &compiledOf(const CompiledModel &model);

/// Layers with windows, residuals and concatenations on a tall image, as cascades take them.
void growRandomChain(Model &model);

/// Counts what its builds used, so that a test can tell that it tried each thing.
struct SramTrial {
  using Compile = llvm::function_ref<CompiledModel(const TargetOptions &)>;

  /// Draws a bandwidth, and a size of SRAM from a sliver of what the model needs to more than all.
  /// Outputs and the traced layers must be equal, under the simulator's strict rules.
  testing::AssertionResult keepsBytes(Model &model, TargetOptions options, Compile compile);

  /// In at least so many builds.
  void expectEachUsed(int least) const;

  int withRollingBuffers = 0, withSlides = 0, withPrefetches = 0;
};

} // namespace dlac::nvdla_test
