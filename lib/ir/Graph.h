// A dataflow graph in which every value has a known type, and nodes stand in an order of execution.
#pragma once

#include "ir/Op.h"
#include "ir/Quantization.h"

#include <list>

namespace dlac {

class Node;
struct Measurement;

/// A graph input, a constant, or a result of a node.
class Value {
public:
  /// The model's name for it, or empty. A value keeps a name only while it holds what the model's
  /// tensor holds, in the same order: verification and calibration look tensors up by name.
  std::string name;
  /// The parameters with which a float value is or may be stored as integers, where known.
  std::optional<Quantization> quantization;
  /// What calibration saw of it, or null.
  std::shared_ptr<const Measurement> measured;

  const TensorType &type() const { return type_; }
  ElementType element() const { return type_.element; }
  const Shape &shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }
  Dim dim(int64_t axis) const { return type_.shape[axis]; }
  /// These two refuse a symbolic size.
  int64_t size(int64_t axis) const { return dim(axis).value(); }
  Ints sizes() const { return type_.sizes(); }

  /// Null unless a node computes it.
  Node *producer() const { return producer_; }
  /// The producer's attributes, if it is a T.
  template <class T>
  const T *producedBy() const;
  /// Null unless it is a constant.
  const Tensor *constant() const { return constant_ ? &constant_ : nullptr; }
  /// Null unless it is a constant that is defined by integers. constant() is then their real
  /// values.
  const QuantizedTensor *quantized() const { return quantized_.get(); }
  bool isGraphInput() const { return !producer_ && !constant_; }
  bool isGraphOutput() const { return outputUses_ > 0; }

  /// One entry for each operand that it fills, in no particular order.
  ArrayRef<Node *> users() const { return users_; }
  bool isUsed() const { return !users_.empty() || isGraphOutput(); }
  /// The user, if it has exactly one use and is not a graph output.
  Node *soleUser() const { return users_.size() == 1 && !isGraphOutput() ? users_[0] : nullptr; }

private:
  friend class Graph;

  TensorType type_;
  Node *producer_ = nullptr;
  Tensor constant_;
  std::shared_ptr<const QuantizedTensor> quantized_;
  SmallVector<Node *, 2> users_;
  int outputUses_ = 0;
  std::list<Value>::iterator position_;
};

/// The model's node that a node came from.
struct Origin {
  std::string opType;
  std::string name;
};

/// Bodies of control flow. A region sees nothing outside it: what it needs comes in as operands.
using Regions = std::vector<std::unique_ptr<Graph>>;

/// Only its operands can change. To change anything else, build a new node.
class Node {
public:
  explicit Node(Op op);
  ~Node();

  Origin origin;
  /// For messages: Conv 'stem/conv1'.
  std::string describe() const;

  const Op &op() const { return op_; }
  template <class T>
  const T *as() const {
    return op_.as<T>();
  }

  /// An absent optional operand is null.
  ArrayRef<Value *> inputs() const { return inputs_; }
  Value *input(size_t index = 0) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  ArrayRef<Value *> outputs() const { return outputs_; }
  Value *output(size_t index = 0) const { return outputs_[index]; }
  const Regions &regions() const { return regions_; }
  Graph &graph() const { return *graph_; }

private:
  friend class Graph;

  Op op_;
  SmallVector<Value *, 3> inputs_;
  SmallVector<Value *, 1> outputs_;
  Regions regions_;
  Graph *graph_ = nullptr;
  std::list<Node>::iterator position_;
};

template <class T>
const T *Value::producedBy() const {
  return producer_ ? producer_->as<T>() : nullptr;
}

/// It may be any value, and one value may be several outputs.
struct GraphOutput {
  std::string name;
  Value *value = nullptr;
};

class Graph {
public:
  Graph();
  ~Graph();
  Graph(const Graph &) = delete;
  Graph &operator=(const Graph &) = delete;

  ArrayRef<Value *> inputs() const { return inputs_; }
  ArrayRef<GraphOutput> outputs() const { return outputs_; }
  /// Change the list only through the functions below.
  std::list<Node> &nodes() { return nodes_; }
  const std::list<Node> &nodes() const { return nodes_; }

  Value *addInput(StringRef name, TensorType type);
  Value *addConstant(Tensor contents, StringRef name = {});
  Value *addQuantized(QuantizedTensor contents);
  /// A constant with the contents of one from any graph.
  Value *copyConstant(const Value &constant);
  /// Infers the result types, refusing what does not fit. A null `before` appends.
  Node &addNode(Op op, ArrayRef<Value *> inputs, Regions regions = {}, Node *before = nullptr);
  void addOutput(StringRef name, Value *value);

  /// The new operand has the old one's type.
  void setOperand(Node &node, size_t index, Value *value);
  void setOutput(size_t index, Value *value);
  /// Gives an input that has no uses another type.
  void setInputType(Value *input, TensorType type);
  /// Removes an input that has no uses.
  void eraseInput(Value *input);
  /// Moves every use of `old` to `replacement`, which has its type. A replacement that has no
  /// name, quantisation or measurement takes the old value's.
  void replaceUses(Value *old, Value *replacement);
  /// Erases a node whose results are unused, and the nodes and constants that only it needed.
  void erase(Node &node);
  /// Erases all that no output needs, and says whether a node went.
  bool eraseDeadCode();

  /// A copy that shares the constants' buffers. `replace` is applied to every Dim.
  std::unique_ptr<Graph> clone(llvm::function_ref<Dim(Dim)> replace = {}) const;

private:
  Value *newValue(TensorType type);
  void dropUse(Value *value, Node &user);

  std::list<Value> values_;
  std::list<Node> nodes_;
  std::vector<Value *> inputs_;
  std::vector<GraphOutput> outputs_;
};

/// Refuses a graph in which a value is used before it is made, or a type is not the inferred one.
void verifyGraph(const Graph &graph);

} // namespace dlac
