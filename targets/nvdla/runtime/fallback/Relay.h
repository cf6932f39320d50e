// Lets this process be the simulator of a generated program that it runs, so that it can look at
// each layer and need not find nvdla-sim. The program is linked as a user's would be; its
// DLAC_SIMULATOR is a shell function that passes its arguments through a FIFO and awaits a status.
#pragma once

#include "support/Error.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace dlac::nvdla::backend {

/// What nvdla-sim's arguments ask for.
struct SimulationRequest {
  std::string loadablePath, outputPrefix;
  std::vector<std::string> inputPaths;
};

/// Calls `runProgram` with the words that go before the program's command, and meanwhile `answer`
/// on another thread. What an answer throws is thrown in place of the program's own complaint.
void relaySimulations(llvm::function_ref<void(std::vector<std::string> prefix)> runProgram,
                      llvm::function_ref<void(const SimulationRequest &)> answer);

} // namespace dlac::nvdla::backend
