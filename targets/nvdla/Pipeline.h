// The NVDLA target's passes, and the order in which they take a graph to a loadable.
#pragma once

#include "targets/nvdla/ir/Verifier.h"
#include "targets/nvdla/ir/text/NetworkText.h"
#include "targets/nvdla/output/Emit.h"

namespace dlac::nvdla::backend {

std::vector<Pass> graphPasses(const CompileOptions &options);
/// Runs those of them that the precision calls for.
void legalizeGraph(Graph &graph, const CompileOptions &options, PassManager &passes);

struct Compiled;

struct NetworkPass {
  StringRef name, summary;
  void (*run)(Compiled &);
  /// What the verifier holds its result to.
  Form leaves;
};

/// They come between these two steps.
ArrayRef<NetworkPass> networkPasses();
constexpr char kLowerStep[] = "nvdla-lower", kEmitStep[] = "nvdla-emit";

struct Compiled {
  explicit Compiled(const Settings &chosen)
      : settings(chosen), network(std::make_unique<Network>(chosen.hardware)) {}

  void lower(const Graph &graph, PassManager &passes);
  void run(const NetworkPass &pass, PassManager &passes);
  void emit(PassManager &passes);
  std::string print(PrintedConstants constants) const;

  Settings settings;
  /// It says where the ports' elements lie, and what each layer is.
  std::unique_ptr<Network> network;
  Schedule schedule;
  Emitted emitted;
};

/// Every node keeps the constraints.
Compiled buildLoadable(const Graph &graph, const Settings &settings, PassManager &passes);

} // namespace dlac::nvdla::backend
