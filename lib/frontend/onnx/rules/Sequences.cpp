// Sequences and optionals. Their lengths are settled at import, so only their tensors remain.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

Results sequenceOf(NodeImport &n, ArrayRef<TypedValue> parts) {
  // Each copy of a sequence takes memory, if less than its nodes would.
  n.scope().session().countNodes(int64_t(parts.size()) / 32);
  return {Item(Item::Kind::Sequence, parts)};
}

/// A position from -length on, counted from the start. `last` is the largest one allowed.
int64_t position(NodeImport &n, size_t index, int64_t last) {
  const auto length = int64_t(n.item(0).sequence().size());
  const int64_t given = n.has(index) ? n.sizeInput(index).value() : last;
  if (given < -length || given > last)
    refuse("position ", given, " is out of range for a sequence of ", length);
  return given < 0 ? given + length : given;
}

Results sequenceEmpty(NodeImport &n) {
  n.ignoreAttrs({"dtype"});
  return sequenceOf(n, {});
}

Results sequenceConstruct(NodeImport &n) {
  SmallVector<TypedValue> parts;
  for (const Item &item : n.items())
    parts.push_back(item.tensor());
  return sequenceOf(n, parts);
}

Results sequenceInsert(NodeImport &n) {
  std::vector<TypedValue> parts = n.item(0).sequence();
  parts.insert(parts.begin() + position(n, 2, int64_t(parts.size())), n.item(1).tensor());
  return sequenceOf(n, parts);
}

Results sequenceErase(NodeImport &n) {
  std::vector<TypedValue> parts = n.item(0).sequence();
  parts.erase(parts.begin() + position(n, 1, int64_t(parts.size()) - 1));
  return sequenceOf(n, parts);
}

Results sequenceAt(NodeImport &n) {
  const ArrayRef<TypedValue> parts = n.item(0).sequence();
  return parts[position(n, 1, int64_t(parts.size()) - 1)];
}

Results sequenceLength(NodeImport &n) {
  return n.sizeScalar(int64_t(n.item(0).sequence().size()));
}

Shape splitSizes(NodeImport &n, Dim total) {
  if (n.has(1) && n.input(1)->rank() > 0)
    return n.sizesInput(1);
  const Dim size = n.has(1) ? n.sizeInput(1) : 1;
  const int64_t count = ceilDiv(total, size).value();
  n.scope().session().countNodes(count);
  Shape sizes(count, size);
  if (count > 0)
    sizes.back() = total - size * (count - 1);
  return sizes;
}

Results splitToSequence(NodeImport &n) {
  const int64_t axis = n.axisAttr(n.input()->rank(), 0);
  const bool keepsAxis = n.flag("keepdims", true) || n.has(1);
  SmallVector<TypedValue> parts;
  for (Value *part : n.split(n.input(), axis, splitSizes(n, n.input()->dim(axis))))
    parts.push_back({keepsAxis ? part : n.squeeze(part, axis)});
  return sequenceOf(n, parts);
}

Results concatFromSequence(NodeImport &n) {
  SmallVector<Value *> values;
  for (const TypedValue &part : n.item(0).sequence())
    values.push_back(part.value);
  if (values.empty())
    refuse("its sequence is empty");
  if (n.flag("new_axis"))
    return n.stack(values, n.axisAttr(values[0]->rank() + 1));
  return n.join(values, n.axisAttr(values[0]->rank()));
}

Results sequenceMap(NodeImport &n) {
  const OnnxGraph &body = n.graphAttr("body");
  const size_t length = n.item(0).sequence().size();
  Items results(body.outputs.size(), Item::Kind::Sequence);
  for (size_t index = 0; index < length; ++index) {
    Items arguments;
    for (const Item &item : n.items()) {
      const bool isSequence = item.kind == Item::Kind::Sequence;
      if (isSequence)
        expectLength("a sequence", item.parts.size(), int64_t(length));
      arguments.push_back(isSequence ? item.parts[index] : item.tensor());
    }
    for (auto [sequence, item] : llvm::zip(results, runInline(n, body, arguments)))
      sequence.parts.push_back(item.tensor());
  }
  return results;
}

Results optional(NodeImport &n) {
  n.ignoreAttrs({"type"});
  return {n.has(0) ? n.item(0) : Item()};
}

Results optionalHasElement(NodeImport &n) {
  return n.scalar(ElementType::Bool, n.has(0));
}

Results optionalGetElement(NodeImport &n) {
  return {n.item(0)};
}

constexpr Rule kSequencesRules[] = {
    {"ConcatFromSequence", 11, "concat", concatFromSequence},
    {"Optional", 15, "", optional},
    {"OptionalGetElement", 15, "", optionalGetElement},
    {"OptionalHasElement", 15, "", optionalHasElement},
    {"SequenceAt", 11, "", sequenceAt},
    {"SequenceConstruct", 11, "", sequenceConstruct},
    {"SequenceEmpty", 11, "", sequenceEmpty},
    {"SequenceErase", 11, "", sequenceErase},
    {"SequenceInsert", 11, "", sequenceInsert},
    {"SequenceLength", 11, "", sequenceLength},
    {"SequenceMap", 17, "", sequenceMap},
    {"SplitToSequence", 11, "slice", splitToSequence},
};

} // namespace

ArrayRef<Rule> sequenceRules() {
  return kSequencesRules;
}

} // namespace dlac::importer
