// Builds the body of an IfOp or a LoopOp.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// Add the inputs that the operator passes before capturing anything: captures come last.
class Body {
public:
  explicit Body(NodeImport &owner) : Body(owner, owner.scope().resolver().dataSizes()) {}
  Body(NodeImport &owner, DataSizes dataSizes);

  Scope &scope() { return scope_; }
  Emitter &emitter() { return emitter_; }
  Value *addInput(TensorType type) { return graph_->addInput("", std::move(type)); }
  void addOutput(Value *value) { graph_->addOutput("", value); }
  /// An output that a loop stacks.
  void addRow(Value *row);

  /// An outer value as the region sees it: a constant of its own if it is fixed, else an input.
  Value *capture(Value *outer);
  /// Captures all that an ONNX graph uses of the owner's scope.
  void captureFor(const OnnxGraph &body);
  /// Imports an ONNX graph into the region.
  Items run(const OnnxGraph &body, ArrayRef<Item> arguments);
  Tensor constant(const Value *value) { return resolver_.constant(value); }
  /// Whether a size depends on one that a node of the region finds, which nothing outside sees.
  bool isLocal(Dim size) const;

  /// The outer values that the captured inputs stand for.
  ArrayRef<Value *> captured() const { return captured_; }
  /// Ends its use.
  std::unique_ptr<Graph> finish();

private:
  NodeImport &owner_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  Resolver resolver_;
  Scope scope_;
  Emitter emitter_;
  size_t outerSymbolCount_ = scope_.session().symbols().size();
  SmallVector<Value *> captured_;
  llvm::DenseMap<Value *, Value *> innerValues_;
};

/// Imports an ONNX graph into the owner's own graph.
Items runInline(NodeImport &owner, const OnnxGraph &body, ArrayRef<Item> arguments);

/// Adds an IfOp. `fill` gives a branch's results, and captures the same values in both. A size on
/// which they may differ becomes a symbol, and sequences of different lengths become a stack.
Items addBranches(NodeImport &owner, Value *condition,
                  llvm::function_ref<Items(Body &branch, bool isTrue)> fill);

/// Tries the second way if the first is refused, and gives both reasons if that is refused too.
Results either(llvm::function_ref<Results()> first, StringRef instead,
               llvm::function_ref<Results()> second);

/// A LoopOp that runs a known number of times.
class CountedLoop : public Body {
public:
  CountedLoop(NodeImport &owner, Dim trips, ArrayRef<Value *> initialStates);

  /// The slice along axis 0 of an outer value that belongs to the current trip.
  Value *step(Value *outer) { return emitter().gather(capture(outer), iteration_); }
  ArrayRef<Value *> states() const { return states_; }
  /// The last states, then each row stacked along a new first axis.
  ArrayRef<Value *> close(ArrayRef<Value *> nextStates, ArrayRef<Value *> rows);

private:
  NodeImport &owner_;
  Dim trips_;
  SmallVector<Value *> operands_;
  Value *iteration_;
  Value *condition_;
  SmallVector<Value *> states_;
};

} // namespace dlac::importer
