#include "frontend/onnx/graph/Body.h"

namespace dlac::importer {

Body::Body(NodeImport &owner)
    : owner_(owner), resolver_(*graph_, owner.scope().resolver()), scope_(owner.scope(), resolver_),
      emitter_(*graph_, {owner.node().opType, owner.node().label().str()}) {}

Value *Body::capture(Value *outer) {
  Value *&inner = innerValues_[outer];
  if (inner)
    return inner;
  if (const Tensor fixed = owner_.scope().resolver().constant(outer))
    return inner = graph_->addConstant(fixed);
  inner = addInput(outer->type());
  captured_.push_back(outer);
  resolver_.addCapture(inner, outer);
  return inner;
}

void Body::captureFor(const OnnxGraph &body) {
  for (const std::string &name : body.captures) {
    Item item = owner_.scope().lookup(name);
    for (TypedValue &part : item.parts)
      part.value = capture(part.value);
    scope_.bind(name, std::move(item));
  }
}

Items Body::run(const OnnxGraph &body, ArrayRef<Item> arguments) {
  captureFor(body);
  return scope_.run(body, arguments);
}

bool Body::isLocal(Dim size) const {
  const ArrayRef<Dim> local = scope_.session().symbols().drop_front(outerSymbolCount_);
  return llvm::any_of(size.symbols(),
                      [&](Dim symbol) { return llvm::is_contained(local, symbol); });
}

void Body::addRow(Value *row) {
  if (llvm::any_of(row->shape(), [&](Dim size) { return isLocal(size); }))
    refuse("its results of the shape ", row->type(), " may differ in size, so cannot be stacked");
  addOutput(row);
}

std::unique_ptr<Graph> Body::finish() {
  graph_->eraseDeadCode();
  return std::move(graph_);
}

Items runInline(NodeImport &owner, const OnnxGraph &body, ArrayRef<Item> arguments) {
  Scope scope(owner.scope(), owner.scope().resolver());
  for (const std::string &name : body.captures)
    scope.bind(name, owner.scope().lookup(name));
  return scope.run(body, arguments);
}

CountedLoop::CountedLoop(NodeImport &owner, Dim trips, ArrayRef<Value *> initialStates)
    : Body(owner), owner_(owner),
      trips_(trips), operands_{owner.sizeScalar(trips), owner.scalar(ElementType::Bool, 1)},
      iteration_(addInput(operands_[0]->type())), condition_(addInput(operands_[1]->type())) {
  for (Value *state : initialStates) {
    operands_.push_back(state);
    states_.push_back(addInput(state->type()));
  }
}

ArrayRef<Value *> CountedLoop::close(ArrayRef<Value *> nextStates, ArrayRef<Value *> rows) {
  addOutput(condition_);
  for (Value *state : nextStates)
    addOutput(state);
  for (Value *row : rows)
    addRow(row);
  llvm::append_range(operands_, captured());
  Regions regions;
  regions.push_back(finish());
  return owner_.addNode(LoopOp{int64_t(states_.size()), trips_}, operands_, std::move(regions))
      .outputs();
}

} // namespace dlac::importer
