#include "ir/Graph.h"

#include "ir/ops/Elementwise.h"
#include "ir/ops/sizes/Checks.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace dlac {

Node::Node(Op op) : op_(std::move(op)) {}
Node::~Node() = default;

std::string Node::describe() const {
  const StringRef kind = origin.opType.empty() ? op_.name() : StringRef(origin.opType);
  if (!origin.name.empty())
    return text(kind, " ", quoted(origin.name));
  if (!outputs_.empty() && !outputs_[0]->name.empty())
    return text(kind, " that makes ", quoted(outputs_[0]->name));
  return kind.str();
}

Graph::Graph() = default;
Graph::~Graph() = default;

Value *Graph::newValue(TensorType type) {
  Value &value = values_.emplace_back();
  value.type_ = std::move(type);
  value.position_ = std::prev(values_.end());
  return &value;
}

Value *Graph::addInput(StringRef name, TensorType type) {
  checkLimits(type);
  Value *input = inputs_.emplace_back(newValue(std::move(type)));
  input->name = name.str();
  return input;
}

Value *Graph::addConstant(Tensor contents, StringRef name) {
  assert(contents);
  Value *value = newValue(contents.type());
  value->constant_ = std::move(contents);
  value->name = name.str();
  return value;
}

Value *Graph::addQuantized(QuantizedTensor contents) {
  Value *value = addConstant(contents.dequantized());
  value->quantized_ = std::make_shared<QuantizedTensor>(std::move(contents));
  return value;
}

Value *Graph::copyConstant(const Value &constant) {
  Value *value = addConstant(constant.constant_);
  value->quantized_ = constant.quantized_;
  return value;
}

Node &Graph::addNode(Op op, ArrayRef<Value *> inputs, Regions regions, Node *before) {
  while (!inputs.empty() && !inputs.back())
    inputs = inputs.drop_back();
  Types types = op.infer({inputs, regions});
  llvm::for_each(types, checkLimits);

  const auto position = nodes_.emplace(before ? before->position_ : nodes_.end(), std::move(op));
  Node &node = *position;
  node.position_ = position;
  node.graph_ = this;
  node.regions_ = std::move(regions);
  node.inputs_.assign(inputs.begin(), inputs.end());
  for (Value *input : node.inputs_)
    if (input)
      input->users_.push_back(&node);
  for (TensorType &type : types)
    node.outputs_.emplace_back(newValue(std::move(type)))->producer_ = &node;
  if (const auto *rounding = node.as<FakeQuantizeOp>())
    node.output()->quantization = rounding->params;
  return node;
}

void Graph::addOutput(StringRef name, Value *value) {
  outputs_.push_back({name.str(), value});
  ++value->outputUses_;
}

void Graph::dropUse(Value *value, Node &user) {
  *std::find(value->users_.rbegin(), value->users_.rend(), &user) = value->users_.back();
  value->users_.pop_back();
}

void Graph::setOperand(Node &node, size_t index, Value *value) {
  assert(node.inputs_[index]->type() == value->type());
  dropUse(node.inputs_[index], node);
  node.inputs_[index] = value;
  value->users_.push_back(&node);
}

void Graph::setOutput(size_t index, Value *value) {
  --outputs_[index].value->outputUses_;
  outputs_[index].value = value;
  ++value->outputUses_;
}

void Graph::setInputType(Value *input, TensorType type) {
  assert(input->isGraphInput() && !input->isUsed());
  input->type_ = std::move(type);
}

void Graph::eraseInput(Value *input) {
  assert(!input->isUsed());
  inputs_.erase(llvm::find(inputs_, input));
  values_.erase(input->position_);
}

void Graph::replaceUses(Value *old, Value *replacement) {
  assert(old != replacement && old->type() == replacement->type());
  while (!old->users_.empty()) {
    Node &user = *old->users_.back();
    setOperand(user, llvm::find(user.inputs_, old) - user.inputs_.begin(), replacement);
  }
  for (size_t index = 0; old->isGraphOutput(); ++index)
    if (outputs_[index].value == old)
      setOutput(index, replacement);
  if (replacement->name.empty())
    replacement->name = std::exchange(old->name, {});
  if (!replacement->quantization)
    replacement->quantization = old->quantization;
  if (!replacement->measured)
    replacement->measured = old->measured;
}

static bool isDead(const Node &node) {
  return llvm::none_of(node.outputs(), [](const Value *output) { return output->isUsed(); });
}

/// Shapes rely on what a check holds to, and a model may use nothing of a tensor but its shape.
static bool holdsCheck(const Node &node) {
  return node.as<CheckOp>() || llvm::any_of(node.regions(), [](const auto &region) {
           return llvm::any_of(region->nodes(), holdsCheck);
         });
}

/// Whether a result has a symbol for a size that no operand has, which the node may then bind.
static bool mayFindSize(const Node &node) {
  const auto isNew = [&](Dim size) {
    return !size.symbolName().empty() && llvm::none_of(node.inputs(), [&](const Value *input) {
      return input && llvm::is_contained(input->shape(), size);
    });
  };
  return llvm::any_of(node.outputs(),
                      [&](const Value *output) { return llvm::any_of(output->shape(), isNew); });
}

void Graph::erase(Node &first) {
  assert(isDead(first));
  for (SmallVector<Node *> dead{&first}; !dead.empty();) {
    Node &node = *dead.pop_back_val();
    for (Value *input : node.inputs_) {
      if (!input)
        continue;
      dropUse(input, node);
      if (input->producer_ && isDead(*input->producer_) && !mayFindSize(*input->producer_) &&
          !holdsCheck(*input->producer_))
        dead.push_back(input->producer_);
      else if (input->constant_ && !input->isUsed())
        values_.erase(input->position_);
    }
    for (Value *output : node.outputs_)
      values_.erase(output->position_);
    nodes_.erase(node.position_);
  }
}

/// Adds the symbols in the node's attributes and regions.
static void addMentionedSymbols(const Node &node, llvm::StringSet<> &symbols) {
  node.op().withDims([&](Dim size) {
    for (const Dim symbol : size.symbols())
      symbols.insert(symbol.symbolName());
    return size;
  });
  for (const auto &region : node.regions())
    for (const Node &inner : region->nodes())
      addMentionedSymbols(inner, symbols);
}

/// The symbols that each node binds: those in its results that no earlier value has.
static llvm::DenseMap<const Node *, SmallVector<StringRef, 1>> findBinders(const Graph &graph) {
  llvm::DenseMap<const Node *, SmallVector<StringRef, 1>> binders;
  llvm::StringSet<> seen{""};
  const auto visit = [&](const Value *value) {
    for (const Dim size : value->shape())
      if (!size.isStatic() && seen.insert(size.symbolName()).second && value->producer())
        binders[value->producer()].push_back(size.symbolName());
  };
  llvm::for_each(graph.inputs(), visit);
  for (const Node &node : graph.nodes())
    llvm::for_each(node.outputs(), visit);
  return binders;
}

bool Graph::eraseDeadCode() {
  const auto binders = findBinders(*this);
  llvm::StringSet<> needed;
  const auto isNeeded = [&](StringRef symbol) { return needed.contains(symbol); };
  bool changed = false;
  // From the end, past the nodes that stay: erasing a node takes only earlier ones with it.
  for (auto kept = nodes_.end(); kept != nodes_.begin();) {
    Node &node = *std::prev(kept);
    if (isDead(node) && !holdsCheck(node) && llvm::none_of(binders.lookup(&node), isNeeded)) {
      erase(node);
      changed = true;
      continue;
    }
    for (const auto &region : node.regions_)
      changed |= region->eraseDeadCode();
    if (!binders.empty())
      addMentionedSymbols(node, needed);
    --kept;
  }
  values_.remove_if([](const Value &value) { return value.constant_ && !value.isUsed(); });
  return changed;
}

std::unique_ptr<Graph> Graph::clone(llvm::function_ref<Dim(Dim)> replace) const {
  auto copy = std::make_unique<Graph>();
  llvm::DenseMap<const Value *, Value *> copies;
  const auto remember = [&](const Value *value, Value *twin) {
    twin->name = value->name;
    twin->quantization = value->quantization;
    twin->measured = value->measured;
    return copies[value] = twin;
  };
  const auto copyOf = [&](const Value *value) -> Value * {
    if (Value *known = copies.lookup(value); known || !value)
      return known;
    return remember(value, copy->copyConstant(*value));
  };

  for (const Value *input : inputs_) {
    TensorType type = input->type();
    if (replace)
      llvm::transform(type.shape, type.shape.begin(), replace);
    remember(input, copy->addInput({}, type));
  }
  for (const Node &node : nodes_) {
    Regions regions;
    for (const auto &region : node.regions_)
      regions.push_back(region->clone(replace));
    const SmallVector<Value *> inputs(llvm::map_range(node.inputs_, copyOf));
    Node &twin =
        copy->addNode(replace ? node.op_.withDims(replace) : node.op_, inputs, std::move(regions));
    twin.origin = node.origin;
    for (size_t index = 0; index < node.outputs_.size(); ++index)
      remember(node.output(index), twin.output(index));
  }
  for (const GraphOutput &output : outputs_)
    copy->addOutput(output.name, copyOf(output.value));
  return copy;
}

} // namespace dlac
