// Imports the operators of a subgraph into a graph or a region.
#pragma once

#include "frontend/common/Resolver.h"
#include "frontend/tflite/format/Model.h"

#include <set>

namespace dlac::importer::tflite {

using Values = SmallVector<Value *, 4>;

/// What all the scopes of one import share.
struct Session {
  const Model &model;
  const ImportOptions &options;
  /// The present value of each resource variable, in the model's own graph.
  std::map<std::string, Value *> variables;
  /// Those of them that are inputs and outputs.
  std::set<std::string> stateVariables;
  /// See StatePiece::Kind::Started. Null if the model has none.
  Value *started = nullptr;
  /// Whether the subgraph of a CALL_ONCE is being imported.
  bool isInitializing = false;
  std::map<const TensorInfo *, Tensor> constants;
  int64_t operatorCount = 0, symbolCount = 0;

  /// A size that only the run decides.
  Dim newSymbol(StringRef stem, int64_t most);
};

class Scope {
public:
  Scope(Session &session, const Subgraph &subgraph, Resolver &resolver, int depth = 0);

  Session &session() const { return session_; }
  const Subgraph &subgraph() const { return subgraph_; }
  Resolver &resolver() const { return resolver_; }
  int depth() const { return depth_; }

  /// Refuses a tensor that is no constant and has not been computed.
  Value *valueOf(int64_t tensor);
  /// Null until it has been computed or read.
  Value *find(int64_t tensor) const { return values_.lookup(tensor); }
  void bind(int64_t tensor, Value *value) { values_[tensor] = value; }
  /// The resource variable of each handle, by the index of its tensor.
  std::map<int64_t, std::string> &handles() { return handles_; }

  /// Gives the subgraph's outputs. Refuses all the operators that cannot be imported at once.
  Values run(ArrayRef<Value *> arguments);
  /// Imports another subgraph into the graph of `resolver`.
  Values call(int64_t subgraph, Resolver &resolver, ArrayRef<Value *> arguments) const;

private:
  void importOperator(const Operator &op, const Origin &origin);
  void bindResult(int64_t tensor, Value *value);

  Session &session_;
  const Subgraph &subgraph_;
  Resolver &resolver_;
  int depth_;
  llvm::DenseMap<int64_t, Value *> values_;
  std::map<int64_t, std::string> handles_;
};

} // namespace dlac::importer::tflite
