// Works out, on demand, the contents of the values that decide a shape or an attribute.
#pragma once

#include "frontend/common/Symbolic.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::importer {

/// It serves one graph, to which nodes are only added while it lives.
class Resolver {
public:
  /// For the model's own graph, whose inputs may be asked for.
  Resolver(Graph &graph, const ImportOptions &options) : graph_(graph), options_(options) {}
  /// For a region of the outer resolver's graph.
  Resolver(Graph &region, Resolver &outer)
      : graph_(region), options_(outer.options_), outer_(&outer) {}

  Graph &graph() const { return graph_; }
  /// Says that a region's input always holds an outer value.
  void addCapture(const Value *input, const Value *outer) { captures_[input] = outer; }

  /// The contents if they follow from the model alone, else no tensor.
  Tensor constant(const Value *value);
  /// These two specialise on the inputs that the value depends on, or refuse.
  Tensor contents(const Value *value);
  Shape sizes(const Value *value);

  /// A constant in place of a value that comes from symbolic sizes but does not vary with them.
  Value *simplify(Value *value);

private:
  /// What a value depends on. Each includes those before it.
  enum class Dependence { Nothing, Symbols, Inputs, RunTime };

  Dependence dependence(const Value *value);
  Dependence leafDependence(const Value *value);
  /// Asks for whatever inputs the value depends on.
  Knowledge resolve(const Value *value);
  Knowledge resolveLeaf(const Value *value);
  void resolveNode(const Node &node);
  Knowledge require(const Value *value);

  Graph &graph_;
  const ImportOptions &options_;
  Resolver *outer_ = nullptr;
  llvm::DenseMap<const Value *, const Value *> captures_;
  llvm::DenseMap<const Value *, Dependence> dependences_;
  llvm::DenseMap<const Value *, Knowledge> known_;
};

} // namespace dlac::importer
