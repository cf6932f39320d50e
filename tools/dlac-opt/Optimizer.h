// Runs passes by name, on a graph and then on the machine IR that it is lowered to.
#pragma once

#include "compile/Compile.h"
#include "target/MachineIr.h"

namespace dlac {

/// A line for each name that Optimizer::run() takes, under headings.
std::string passList();

class Optimizer {
public:
  /// Imports a model, or else parses `source`, which is a graph's text or a machine IR's.
  Optimizer(const std::string &path, StringRef source, const BuildOptions &options);

  /// One name, or FIRST..LAST for steps on a machine IR.
  void run(StringRef name);
  void finish() const { manager_.finish(); }

  /// Null once it has been lowered.
  const Graph *graph() const { return graph_.get(); }
  /// Null until the last step has emitted it.
  Program *program() const { return program_.get(); }
  std::string print(PrintedConstants constants) const;

private:
  struct Backend {
    const Target *target;
    CompileOptions options;
    std::vector<Pass> passes;
    std::unique_ptr<MachineIr> machineIr;
  };

  Graph &graphFor(StringRef name, const Target *target = nullptr) const;
  bool runSteps(Backend &backend, StringRef range);

  PassManager manager_;
  std::vector<Backend> backends_;
  std::unique_ptr<Graph> graph_;
  MachineIr *machineIr_ = nullptr;
  std::unique_ptr<Program> program_;
};

} // namespace dlac
