// Operators that give a tensor's elements another shape or order.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/Choices.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/Movement.h"

#include <cmath>

namespace dlac::importer {
namespace {

Results identity(NodeImport &n) {
  return Items(n.items().take_front());
}

/// Makes sizes of the target's entries at `computed`, which only the run knows, and returns the
/// tensor to reshape. One of them may be -1 too, unless another entry is.
Value *readTarget(NodeImport &n, Shape &shape, ArrayRef<int64_t> computed, bool allowZero) {
  Value *x = n.input();
  const Dim count = x->type().elementCount();
  const bool hasOpen = llvm::is_contained(shape, Dim(-1));
  Dim given = 1;
  for (int64_t axis = 0; axis < int64_t(shape.size()); ++axis)
    if (!llvm::is_contained(computed, axis) && shape[axis] != -1)
      given = given * shape[axis];
  SmallVector<Value *> entries;
  Value *others = n.sizeScalar(given);
  for (const int64_t axis : computed) {
    Value *entry = entryOf(n, n.input(1), axis);
    if (!allowZero && axis < x->rank())
      entry = n.choose(n.equal(entry, 0), x->dim(axis), entry);
    others = n.times(others, n.unary(UnaryFn::Abs, entries.emplace_back(entry)));
  }
  const int64_t most =
      count == 0 ? kMaxElements : count.most() / std::max<int64_t>(given.least(), 1);
  const double room = std::pow(most, computed.size() + hasOpen) * double(given.most());
  for (auto [axis, entry] : llvm::zip(computed, entries)) {
    Value *size = hasOpen ? entry : n.choose(n.equal(entry, -1), n.over(count, others), entry);
    if (computed.size() == 1 && !hasOpen && given.least() > 0) {
      n.scope().resolver().expectDataSizes(size);
      shape[axis] = floorDiv(count, given);
      x = n.checked(x, n.equal(size, shape[axis]), "the shape does not fit its input");
    } else {
      shape[axis] = isWasteful(room, count)
                        ? readLength(n, size, {.axis = axis, .least = hasOpen, .most = most})
                        : readSize(n, size, most, hasOpen);
    }
  }
  return x;
}

/// ONNX's special entries: 0 keeps the operand's size, and -1 takes what is left.
Results reshape(NodeImport &n) {
  Value *x = n.input();
  std::optional<Shape> shape =
      n.isKnown(1) ? n.listOperand("shape", 1) : n.estimator().estimate(n.input(1));
  if (!shape)
    refuse("it is given no shape");
  const bool allowZero = n.flag("allowzero");
  Ints computed;
  for (int64_t axis = 0; axis < int64_t(shape->size()); ++axis) {
    Dim &size = (*shape)[axis];
    if (size == 0 && !allowZero && axis < x->rank())
      size = x->dim(axis);
    // A number that has been the length of a Range is a size here too.
    if (!Estimator::isExact(size) &&
        !Estimator::isExact(size = n.estimator().settle(maxDim(size, 0))))
      computed.push_back(axis);
  }
  if (!computed.empty())
    x = readTarget(n, *shape, computed, allowZero);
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
  if (!n.isKnown(1))
    return forEachSetOfAxes(n, 1, x->rank(), squeeze);
  const Ints axes = normalizeAxes(toInts(n.listOperand("axes", 1).value_or(Shape())), x->rank());
  Shape shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim size = x->dim(axis);
    const bool mayBeOne = size.least() <= 1 && size.most() >= 1;
    if (axes.empty() && mayBeOne && dependsOnData(n, size))
      x = n.checked(x, n.unary(UnaryFn::Not, n.equal(n.sizeScalar(size), 1)),
                    text("the data gives axis ", axis,
                         " the size 1, which would change its result's rank; name the axes"));
    else if (axes.empty() && mayBeOne && size != 1)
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
  if (!n.isKnown(1))
    return forEachSetOfAxes(n, 1, n.input()->rank() + n.input(1)->type().elementCount().value(),
                            unsqueeze);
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
  Shape shape = listInput(n, 1);
  Value *x = n.raiseRank(n.input(), int64_t(shape.size()));
  const int64_t added = x->rank() - int64_t(shape.size());
  shape.insert(shape.begin(), added, 1);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!n.isKnown(1) && !shape[axis].isStatic()) {
      Value *entry = entryOf(n, n.input(1), axis - added);
      n.scope().resolver().expectDataSizes(entry);
      if (x->dim(axis) != 1)
        x = n.checked(x, n.apply(BinaryFn::Or, n.equal(entry, 1), n.equal(entry, x->dim(axis))),
                      text("the shape does not fit axis ", axis, " of ", x->type()));
      shape[axis] = x->dim(axis) == 1 ? readLength(n, entry, {axis}) : 1;
    }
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
  Shape repeats = listInput(n, 1);
  expectLength("repeats", repeats.size(), x->rank());
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    if (!n.isKnown(1))
      repeats[axis] = readLength(
          n, entryOf(n, n.input(1), axis),
          {.axis = axis, .unit = std::max<int64_t>(x->dim(axis).least(), 1), .allowed = 1});
    x = tileAxis(n, x, axis, repeats[axis]);
  }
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
