// A program of which an accelerator runs some subgraphs, and generated C the rest.
#pragma once

#include "target/Accelerator.h"

namespace dlac {

/// The graph is legalised for the accelerator. `host` is the target of the CPU's nodes.
std::unique_ptr<Program> compileMixed(std::unique_ptr<Graph> graph,
                                      std::unique_ptr<Accelerator> accelerator, const Target &host,
                                      const CompileOptions &options, PassManager &passes);

} // namespace dlac
