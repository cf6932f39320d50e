// Operators that give a tensor's elements another shape or order.
#include "frontend/onnx/rules/Rules.h"

#include "ir/ops/Movement.h"

namespace dlac::importer {
namespace {

Results identity(NodeImport &n) {
  return Items(n.items().take_front());
}

/// ONNX's special entries: 0 keeps the operand's size, and -1 takes what is left.
Results reshape(NodeImport &n) {
  Value *x = n.input();
  std::optional<Shape> shape = n.listOperand("shape", 1);
  if (!shape)
    refuse("it is given no shape");
  const bool allowZero = n.flag("allowzero");
  for (int64_t axis = 0; axis < std::min<int64_t>(shape->size(), x->rank()); ++axis)
    if ((*shape)[axis] == 0 && !allowZero)
      (*shape)[axis] = x->dim(axis);
  if (Dim *open = llvm::find(*shape, Dim(-1)); open != shape->end()) {
    const std::string wanted = joined(*shape, ",");
    *open = 1;
    const Dim count = x->type().elementCount(), given = product(*shape);
    if (given.most() <= 0 ||
        (count.isStatic() && given.isStatic() && count.value() % given.value() != 0))
      refuse("cannot reshape ", x->type(), " to the shape [", wanted, "]");
    *open = floorDiv(count, given);
  }
  return n.reshape(x, *shape);
}

Results flatten(NodeImport &n) {
  Value *x = n.input();
  const int64_t axis = n.intAttr("axis", 1) == x->rank() ? x->rank() : n.axisAttr(x->rank(), 1);
  const ArrayRef<Dim> shape = x->shape();
  return n.reshape(x, {product(shape.take_front(axis)), product(shape.drop_front(axis))});
}

Results squeeze(NodeImport &n) {
  Value *x = n.input();
  const Ints axes = normalizeAxes(toInts(n.listOperand("axes", 1).value_or(Shape())), x->rank());
  Shape shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim size = x->dim(axis);
    const bool mayBeOne = size.least() <= 1 && size.most() >= 1;
    if (axes.empty() && mayBeOne && size != 1)
      refuse("the rank of its result depends on whether ", size,
             " is 1; name the axes, or fix that size");
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(size);
    else if (!mayBeOne)
      refuse("axis ", axis, " of the shape ", x->type(), " does not have size 1");
  }
  return n.reshape(x, shape);
}

Results unsqueeze(NodeImport &n) {
  const Ints given = toInts(n.listOperand("axes", 1).value_or(Shape()));
  Shape shape = n.input()->shape();
  Ints axes = normalizeAxes(given, int64_t(shape.size() + given.size()));
  llvm::sort(axes);
  for (const int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return n.reshape(n.input(), shape);
}

Results transpose(NodeImport &n) {
  const Ints axes = axesBetween(0, n.input()->rank());
  return n.transpose(n.input(), n.intsAttr("perm", Ints(axes.rbegin(), axes.rend())));
}

Results concat(NodeImport &n) {
  SmallVector<Value *> parts = n.inputs();
  // Exporters pass empty tensors, often of the wrong rank, for a cache that holds nothing yet.
  const auto isEmpty = [](const Value *part) { return part->type().elementCount() == 0; };
  if (!llvm::all_of(parts, isEmpty))
    llvm::erase_if(parts, isEmpty);
  return n.join(parts, n.axisAttr(parts[0]->rank(), 1));
}

Results expand(NodeImport &n) {
  Shape shape = n.sizesInput(1);
  Value *x = n.raiseRank(n.input(), int64_t(shape.size()));
  shape.insert(shape.begin(), x->rank() - shape.size(), 1);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (shape[axis] == 1)
      shape[axis] = x->dim(axis);
    else if (x->dim(axis) != 1)
      x = n.assumeSize(x, axis, shape[axis]);
  }
  return n.expand(x, shape);
}

Value *tileAxis(Emitter &e, Value *x, int64_t axis, Dim count) {
  if (count == 1)
    return x;
  Value *row = e.unsqueeze(x, axis);
  Shape shape = row->shape();
  shape[axis] = count;
  return e.mergeAxes(e.expand(row, shape), axis, axis + 2);
}

Results tile(NodeImport &n) {
  Value *x = n.input();
  if (n.has(2))
    return tileAxis(n, x, normalizeAxis(n.sizeInput(2).value(), x->rank()), n.sizeInput(1));
  const Shape repeats = n.sizesInput(1);
  expectLength("repeats", repeats.size(), x->rank());
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis)
    x = tileAxis(n, x, axis, repeats[axis]);
  return x;
}

Results depthToSpace(NodeImport &n) {
  const bool channelsFirst = n.choiceAttr("mode", {"DCR", "CRD"});
  return n.add(DepthToSpaceOp{n.intAttr("blocksize"), channelsFirst}, {n.input()});
}

Results spaceToDepth(NodeImport &n) {
  const bool channelsFirst = n.choiceAttr("mode", {"DCR", "CRD"});
  const int64_t blockSize = n.intAttr("blocksize");
  Value *x = n.input();
  expectRank(x, "its input", 4);
  for (const int64_t axis : {2, 3})
    x = n.assumeSize(x, axis, floorDiv(x->dim(axis), blockSize) * blockSize);
  Value *result = n.add(SpaceToDepthOp{blockSize}, {x});
  if (!channelsFirst)
    return result;
  Value *blocks = n.splitAxis(result, 1, {Dim(blockSize) * blockSize, x->dim(1)});
  return n.mergeAxes(n.moveAxis(blocks, 1, 2), 1, 3);
}

constexpr Rule kShapesRules[] = {
    {"Concat", 1, "concat", concat},
    {"DepthToSpace", 1, "depth_to_space", depthToSpace},
    {"Expand", 8, "expand", expand},
    {"Flatten", 1, "reshape", flatten},
    {"Identity", 1, "", identity},
    {"Reshape", 1, "reshape", reshape},
    {"SpaceToDepth", 1, "space_to_depth", spaceToDepth},
    {"Squeeze", 1, "reshape", squeeze},
    {"Tile", 1, "expand", tile},
    {"Transpose", 1, "transpose", transpose},
    {"Unsqueeze", 1, "reshape", unsqueeze},
};

} // namespace

ArrayRef<Rule> shapeRules() {
  return kShapesRules;
}

} // namespace dlac::importer
