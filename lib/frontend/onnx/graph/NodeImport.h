// What a rule sees of the node that it imports.
#pragma once

#include "frontend/common/Emitter.h"
#include "frontend/onnx/graph/Scope.h"

namespace dlac::importer {

/// A node's outputs. A null value is one that the node does not ask for.
struct Results : Items {
  Results() = default;
  Results(Items items) : Items(std::move(items)) {}
  Results(std::initializer_list<Item> items) : Items(items) {}
  Results(TypedValue part) : Items(1, part) {}
  Results(Value *value) : Items(1, value) {}
};

/// A getter that has no fallback refuses if what it gets is missing.
class NodeImport : public Emitter {
public:
  NodeImport(Scope &scope, const OnnxNode &node, int64_t opset, Items operands,
             Attributes attributes);

  Scope &scope() const { return scope_; }
  const OnnxNode &node() const { return node_; }
  int64_t opset() const { return opset_; }

  ArrayRef<Item> items() const { return operands_; }
  const Item &item(size_t index) const;
  bool has(size_t index) const;
  Value *input(size_t index = 0) const { return item(index).tensor().value; }
  Value *optionalInput(size_t index) const { return has(index) ? input(index) : nullptr; }
  /// All of them, which are at least one.
  SmallVector<Value *> inputs() const;
  /// An input's type in the model.
  ElementType modelElement(size_t index) const { return *item(index).tensor().element; }
  /// An input of one element, as a scalar.
  Value *scalarInput(size_t index) { return reshape(input(index), {}); }

  size_t outputCount() const { return node_.outputs.size(); }
  bool wantsOutput(size_t index) const {
    return index < outputCount() && !node_.outputs[index].empty();
  }

  /// An input's contents if the model fixes them, else no tensor.
  Tensor fixedInput(size_t index) const { return scope_.resolver().constant(input(index)); }
  /// Whether an input of integers is absent, or follows from the model and its symbolic sizes.
  /// If not, see sizes/DataSizes.h and sizes/Choices.h.
  bool isKnown(size_t index) const {
    return !has(index) || scope_.resolver().isKnown(input(index));
  }
  Estimator &estimator() const { return scope_.resolver().estimator(); }
  /// The contents of an input that decides a shape or an attribute. These refuse what only the run
  /// knows.
  Tensor contents(size_t index) const { return scope_.resolver().contents(input(index)); }
  Shape sizesInput(size_t index) const { return scope_.resolver().sizes(input(index)); }
  Dim sizeInput(size_t index) const;
  double numberInput(size_t index) const;

  const Attributes &attributes() const { return attributes_; }
  bool hasAttr(StringRef name) const { return attributes_.contains(name); }
  /// Import refuses an attribute that the rule has not read. These may be left unread.
  void ignoreAttrs(ArrayRef<StringRef> names) { llvm::append_range(read_, names); }
  int64_t intAttr(StringRef name, std::optional<int64_t> fallback = {});
  /// Refuses one below 1.
  int64_t countAttr(StringRef name, std::optional<int64_t> fallback = {});
  bool flag(StringRef name, bool fallback = false) { return intAttr(name, fallback) != 0; }
  double floatAttr(StringRef name, std::optional<float> fallback = {});
  StringRef stringAttr(StringRef name, std::optional<StringRef> fallback = {});
  Ints intsAttr(StringRef name, std::optional<Ints> fallback = {});
  /// These two are empty if the attribute is missing.
  std::vector<double> floatsAttr(StringRef name);
  std::vector<std::string> stringsAttr(StringRef name);
  TypedValue tensorAttr(StringRef name);
  const OnnxGraph &graphAttr(StringRef name);
  ElementType elementAttr(StringRef name, std::optional<ElementType> fallback = {});
  /// The attribute "axis", normalised.
  int64_t axisAttr(int64_t rank, std::optional<int64_t> fallback = {});

  /// The position of a string attribute among `words`. The first is the default.
  size_t choiceAttr(StringRef name, ArrayRef<StringRef> words);
  /// For an enum whose spellings are ONNX's, with its default first.
  template <class Enum>
  Enum enumAttr(StringRef name) {
    return Enum(choiceAttr(name, spellings(Enum())));
  }

  /// A list that early opsets give as an attribute, and later ones as an input.
  std::optional<Shape> listOperand(StringRef attributeName, size_t inputIndex);

  /// A result that has this type in the model, whatever the operands have.
  TypedValue typed(Value *x, ElementType element) {
    return {cast(x, computedAs(element)), element};
  }

  /// A size from 0 to `most` that a node finds at run time.
  Dim newSymbol(StringRef stem, Dim most) { return scope_.session().newSymbol(stem, most.most()); }

  /// What another rule makes of this node's attributes and other operands.
  Results delegate(Results (*rule)(NodeImport &), int64_t opset, ArrayRef<Value *> operands);

  /// x, where the run fails with the message unless a condition of one element holds.
  Value *checked(Value *x, Value *condition, StringRef message);

  /// Settles the types of a rule's results.
  Items finish(Results results);

private:
  const Attribute *findAttribute(StringRef name, Attribute::Kind kind, bool isRequired);
  ElementType floatElement() const;
  void checkAllAttributesRead() const;

  Scope &scope_;
  const OnnxNode &node_;
  int64_t opset_;
  Items operands_;
  Attributes attributes_;
  SmallVector<StringRef> read_;
};

/// Makes a value whose type is the model's ready for computing.
TypedValue widenPart(Builder &builder, Value *value);

} // namespace dlac::importer
