// Builds the body of an IfOp or a LoopOp.
#pragma once

#include "frontend/tflite/graph/OperatorImport.h"

namespace dlac::importer::tflite {

/// Add the inputs that the operator passes before capturing anything: captures come last.
class Region {
public:
  explicit Region(OperatorImport &owner)
      : owner_(owner), resolver_(*graph_, owner.scope().resolver(), DataSizes::Refused),
        emitter_(*graph_, owner.origin()) {}

  Emitter &emitter() { return emitter_; }
  Value *addInput(const TensorType &type) { return graph_->addInput("", type); }
  /// An outer value as the region sees it: a constant of its own if it is fixed, else an input.
  Value *capture(Value *outer);
  /// The outer values that the captured inputs stand for.
  ArrayRef<Value *> captured() const { return captured_; }
  /// Imports a subgraph into the region.
  Values call(int64_t subgraph, ArrayRef<Value *> arguments) {
    return owner_.scope().call(subgraph, resolver_, arguments);
  }
  /// Ends its use.
  std::unique_ptr<Graph> finish(ArrayRef<Value *> outputs);

private:
  OperatorImport &owner_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  Resolver resolver_;
  Emitter emitter_;
  Values captured_;
};

/// From the number of a step and the states before it, gives those after it.
using Step = llvm::function_ref<Values(Region &region, Value *number, ArrayRef<Value *> states)>;

/// Makes a loop of so many steps. Gives the last states, and then the first state of every step,
/// stacked along a new first axis.
Values scan(OperatorImport &n, Dim steps, ArrayRef<Value *> initialStates, Step step);

} // namespace dlac::importer::tflite
