// Named graph transformations, and what runs them.
#pragma once

#include "ir/Graph.h"

#include <functional>

namespace dlac {

struct Pass {
  /// In lower case with dashes: fold-constants.
  std::string name;
  std::string summary;
  /// Says whether it changed the graph.
  std::function<bool(Graph &)> run;
  /// In a target's list, the group with which its pipeline runs the pass.
  StringRef stage;
};

std::vector<Pass> inStage(ArrayRef<Pass> passes, StringRef stage);

struct PassOptions {
  /// Names of passes after which the IR is printed to standard error, or "all".
  std::vector<std::string> printAfter;
  bool timePasses = false;
  bool verifyEach = false;
};

class PassManager {
public:
  explicit PassManager(PassOptions options = {}) : options_(std::move(options)) {}

  /// Runs the passes in order, and says whether one changed the graph.
  bool run(ArrayRef<Pass> passes, Graph &graph);
  /// Repeats them until none changes the graph.
  void runToFixedPoint(ArrayRef<Pass> passes, Graph &graph);

  /// Times a step on something other than the graph. `print` gives what --print-after shows, and
  /// --verify-each calls `verify`.
  void step(StringRef name, llvm::function_ref<void()> body,
            llvm::function_ref<std::string()> print = {}, llvm::function_ref<void()> verify = {});

  /// Prints the times if they were asked for, and refuses a --print-after that named no step.
  void finish() const;

private:
  PassOptions options_;
  std::vector<std::pair<std::string, double>> secondsByStep_;
};

/// The target-independent passes, in the order in which they run.
ArrayRef<Pass> commonPasses();

} // namespace dlac
