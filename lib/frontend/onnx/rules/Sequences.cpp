// Sequences and optionals. Where import can tell a length only the tensors remain, and any other
// sequence is a stack.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/tensor/Slices.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "frontend/onnx/sizes/Stacks.h"
#include "ir/ops/Selection.h"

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

/// Whether the run decides the sequence's length, or the position in that input.
bool needsStack(NodeImport &n, size_t index) {
  return n.item(0).kind == Item::Kind::Stack ||
         (n.has(index) && !n.fixedInput(index) && !n.item(0).sequence().empty());
}

/// As position(), with `last` counted from the length.
Dim stackPosition(NodeImport &n, size_t index, Dim length, int64_t last) {
  Value *given = n.has(index) ? entryOf(n, n.scalarInput(index), 0) : n.sizeScalar(length + last);
  Value *place = n.choose(n.less(given, 0), n.plus(given, length), given);
  Value *isInside = n.apply(BinaryFn::And, n.atMost(0, place), n.atMost(place, length + last));
  return readSize(n, n.checked(place, isInside, "the position is outside its sequence"), length);
}

Results insertIntoStack(NodeImport &n) {
  const StackForm form = *commonForm({n.item(0), n.item(1).tensor()});
  const Item stack = toStack(n, n.item(0), form), added = toStack(n, n.item(1), form);
  if (!n.has(2))
    return {joinStacks(n, {stack, added})};
  const Dim length = stackLength(stack), place = stackPosition(n, 2, length, 0);
  return {joinStacks(
      n, {sliceStack(n, stack, 0, place), added, sliceStack(n, stack, place, length - place)})};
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
  if (needsStack(n, 2))
    return insertIntoStack(n);
  std::vector<TypedValue> parts = n.item(0).sequence();
  parts.insert(parts.begin() + position(n, 2, int64_t(parts.size())), n.item(1).tensor());
  return sequenceOf(n, parts);
}

Results sequenceErase(NodeImport &n) {
  if (needsStack(n, 1)) {
    const Item stack = toStack(n, n.item(0));
    const Dim length = stackLength(stack), place = stackPosition(n, 1, length, -1);
    return {joinStacks(
        n, {sliceStack(n, stack, 0, place), sliceStack(n, stack, place + 1, length - place - 1)})};
  }
  std::vector<TypedValue> parts = n.item(0).sequence();
  parts.erase(parts.begin() + position(n, 1, int64_t(parts.size()) - 1));
  return sequenceOf(n, parts);
}

Results sequenceAt(NodeImport &n) {
  if (needsStack(n, 1)) {
    const Item stack = toStack(n, n.item(0));
    const Item one = sliceStack(n, stack, stackPosition(n, 1, stackLength(stack), -1), 1);
    return TypedValue{n.squeeze(evenRows(n, one), 0), stack.parts[0].element};
  }
  const ArrayRef<TypedValue> parts = n.item(0).sequence();
  return parts[position(n, 1, int64_t(parts.size()) - 1)];
}

Results sequenceLength(NodeImport &n) {
  if (n.item(0).kind == Item::Kind::Stack)
    return n.sizeScalar(stackLength(n.item(0)));
  return n.sizeScalar(int64_t(n.item(0).sequence().size()));
}

Shape splitSizes(NodeImport &n, Dim total) {
  if (n.has(1) && n.input(1)->rank() > 0)
    return n.isKnown(1) ? n.sizesInput(1) : partSizes(n, total);
  const Dim size = n.has(1) ? n.sizeInput(1) : 1;
  const int64_t count = ceilDiv(total, size).value();
  n.scope().session().countNodes(count);
  Shape sizes(count, size);
  if (count > 0)
    sizes.back() = total - size * (count - 1);
  return sizes;
}

/// Into as many parts as the run finds. The last may be shorter.
Item splitToStack(NodeImport &n, int64_t axis, bool keepsAxis) {
  Value *x = n.input();
  const Dim total = x->dim(axis);
  if (!n.has(1))
    return {Item::Kind::Stack, TypedValue{keepsAxis ? n.unsqueeze(n.moveAxis(x, axis, 0), axis + 1)
                                                    : n.moveAxis(x, axis, 0)}};
  Value *given = n.minimum(entryOf(n, n.input(1), 0), maxDim(total, 1));
  const Dim size = readSize(n, given, maxDim(total, 1), 1), count = ceilDiv(total, size);
  Value *starts = n.times(n.iota(count, 0, 2), size);
  Value *places = n.minimum(n.plus(starts, n.iota(size.most())), total - 1);
  Value *isAxis = n.equal(n.iota(x->rank()), axis);
  Value *shapes =
      n.choose(isAxis, n.minimum(n.minus(total, starts), size), n.sizeVector(x->shape()));
  Item stack(Item::Kind::Stack, {{n.moveAxis(n.gather(x, places, axis), axis, 0)}, {shapes}});
  stack.raggedAxes = {axis};
  return stack;
}

Results splitToSequence(NodeImport &n) {
  const int64_t axis = n.axisAttr(n.input()->rank(), 0);
  const bool keepsAxis = n.flag("keepdims", true) || n.has(1);
  const bool hasEqualParts = !n.has(1) || n.input(1)->rank() == 0;
  if (hasEqualParts && (!n.input()->dim(axis).isStatic() || (n.has(1) && !n.fixedInput(1))))
    return {splitToStack(n, axis, keepsAxis)};
  SmallVector<TypedValue> parts;
  for (Value *part : n.split(n.input(), axis, splitSizes(n, n.input()->dim(axis))))
    parts.push_back({keepsAxis ? part : n.squeeze(part, axis)});
  return sequenceOf(n, parts);
}

Value *concatStack(NodeImport &n, const Item &stack) {
  const int64_t rank = stack.parts[0].value->rank() - 1;
  if (n.flag("new_axis"))
    return n.moveAxis(evenRows(n, stack), 0, n.axisAttr(rank + 1));
  const int64_t axis = n.axisAttr(rank);
  Value *rows = evenRows(n, stack, axis);
  Value *joined = n.mergeAxes(n.moveAxis(rows, 0, axis), axis, axis + 2);
  if (!llvm::is_contained(stack.raggedAxes, axis))
    return joined;
  Value *sizes = n.slice(stackShapes(n, stack), 1, axis, 1);
  sizes = n.checked(sizes, n.atMost(0, n.reduce(ReduceKind::Min, sizes, {0})),
                    "the tensors that it joins differ in rank");
  Value *isKept = n.less(n.iota(rows->dim(axis + 1)), sizes);
  const NonZeroOp kept{n.newSymbol("joined", joined->dim(axis))};
  return n.gather(joined, n.add(kept, {n.flatten(isKept)}), axis);
}

Results concatFromSequence(NodeImport &n) {
  if (n.item(0).kind == Item::Kind::Stack)
    return concatStack(n, n.item(0));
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
  if (n.has(0) && n.item(0).mayBeAbsent)
    refuse("only the run knows whether its optional holds a sequence; fix the condition that "
           "decides it with --constant");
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
