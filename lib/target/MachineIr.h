// A program in a target's own IR, which dlac-opt takes through the target's steps one at a time.
#pragma once

#include "ir/text/Text.h"
#include "target/Target.h"

namespace dlac {

class MachineIr {
public:
  struct Step {
    StringRef name, summary;
  };

  virtual ~MachineIr() = default;

  /// In the pipeline's order. The first is lower(), the last is emit(), and the others are run().
  virtual std::vector<Step> steps() const = 0;

  /// The text starts with the target's name.
  virtual void parse(StringRef source) = 0;
  virtual std::string print(PrintedConstants constants) const = 0;

  /// Every node keeps the constraints.
  virtual void lower(const Graph &graph, PassManager &passes) = 0;
  /// These two refuse an IR that lacks what an earlier step would have given it.
  virtual void run(StringRef step, PassManager &passes) = 0;
  virtual std::unique_ptr<Program> emit(PassManager &passes) = 0;
};

} // namespace dlac
