// Operators that rearrange, join or make whole tensors.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/Movement.h"
#include "ir/ops/integer/IntegerLayers.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

Results reshape(OperatorImport &n) {
  const bool hasOperand = n.has(1) && n.input(1)->rank() == 1 && isInteger(n.input(1)->element());
  Shape shape = hasOperand ? n.sizes(1) : toShape(integersOf(n.options<schema::Reshape>().shape()));
  // Old converters wrote a scalar's shape as one 0.
  if (!hasOperand && shape == Shape{0})
    shape.clear();
  if (Dim *open = llvm::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    const Dim others = product(shape);
    if (others.most() < 1)
      refuse("the size -1 does not follow from the others, [", joined(shape, ","), "]");
    *open = floorDiv(n.input()->type().elementCount(), others);
  }
  return n.reshape(n.input(), shape);
}

Results squeeze(OperatorImport &n) {
  Value *x = n.input();
  Ints axes = integersOf(n.options<schema::Squeeze>().axes());
  for (int64_t &axis : axes)
    axis = normalizeAxis(axis, x->rank());
  Shape shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim size = x->dim(axis);
    if (axes.empty() && !size.isStatic() && size.least() <= 1)
      refuse("it drops the axis of size ", size,
             " only if that is 1; give that one value with --dim");
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(size);
  }
  return n.reshape(x, shape);
}

Results expandDims(OperatorImport &n) {
  return n.unsqueeze(n.input(), normalizeAxis(n.size(1).value(), n.input()->rank() + 1));
}

Results transpose(OperatorImport &n) {
  return n.transpose(n.input(), normalizeAxes(n.integers(1), n.input()->rank()));
}

Results reverse(OperatorImport &n) {
  Value *x = n.input();
  for (const int64_t axis : normalizeAxes(n.integers(1), x->rank()))
    x = n.reverse(x, axis);
  return x;
}

/// Only u8 parts may have scales of their own. LiteRT converts them in floats.
Value *inResultScale(OperatorImport &n, size_t index) {
  Value *part = n.input(index);
  if (!n.isQuantized(index) || n.resultInfo().scales.empty() ||
      n.encoding(index) == n.resultEncoding())
    return part;
  if (part->element() != U8)
    refuse("its input ", index,
           " has another scale or zero point than its output; put a QUANTIZE before it");
  const Encoding from = n.encoding(index), to = n.resultEncoding();
  const float factor = float(from.scale) * (1 / float(to.scale));
  Value *steps = n.plus(n.times(n.cast(n.iota(256), F32), factor), float(-from.zeroPoint) * factor);
  Value *table = n.folded(n.add(toResult(n), {n.cast(roundAway(n, steps), I64)}));
  return n.add(LookupOp{true, {UnaryFn::Clip, -INFINITY, INFINITY}, from, to}, {part, table});
}

Values partsOf(OperatorImport &n) {
  Values parts = n.allInputs();
  for (size_t index = 0; index < parts.size(); ++index)
    parts[index] = inResultScale(n, index);
  return parts;
}

Results concatenate(OperatorImport &n) {
  const auto &o = n.options<schema::Concatenation>();
  if (o.activation() != schema::Activation_NONE)
    refuse("LiteRT does not apply its fused activation; make that an operator of its own");
  Values parts = partsOf(n);
  for (Value *&part : parts)
    part = n.raiseRank(part, 1);
  return n.join(parts, normalizeAxis(o.axis(), parts[0]->rank()));
}

Results pack(OperatorImport &n) {
  return n.stack(n.allInputs(),
                 normalizeAxis(n.options<schema::Pack>().axis(), n.input()->rank() + 1));
}

Results tile(OperatorImport &n) {
  Value *x = n.input();
  const Shape counts = n.sizes(1);
  expectLength("its list of counts", counts.size(), x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    if (counts[axis] != 1)
      x = n.mergeAxes(n.repeatEach(n.unsqueeze(x, axis), axis, counts[axis]), axis, axis + 2);
  return x;
}

Results depthToSpace(OperatorImport &n) {
  return n.channelsLast(n.add(DepthToSpaceOp{n.options<schema::DepthToSpace>().block()},
                              {n.channelsFirst(n.input())}));
}

Results spaceToDepth(OperatorImport &n) {
  return n.channelsLast(n.add(SpaceToDepthOp{n.options<schema::SpaceToDepth>().block()},
                              {n.channelsFirst(n.input())}));
}

Results broadcastTo(OperatorImport &n) {
  return n.expand(n.input(), n.sizes(1));
}

Results fill(OperatorImport &n) {
  return n.expand(n.reshape(n.input(1), {}), n.sizes(0));
}

Results zerosLike(OperatorImport &n) {
  return n.expand(n.constant(Tensor(n.input()->element(), {})), n.input()->shape());
}

Value *asResult(OperatorImport &n, ArrayRef<Dim> sizes) {
  return n.cast(n.sizeVector(sizes), n.resultElement());
}

Shape declaredShape(OperatorImport &n) {
  const Shape &shape = n.input()->shape();
  return Shape(shape.begin(), shape.end() - n.info().isComplex());
}

Results shapeOf(OperatorImport &n) {
  return asResult(n, declaredShape(n));
}

Results rankOf(OperatorImport &n) {
  return n.reshape(asResult(n, Dim(int64_t(declaredShape(n).size()))), {});
}

Results broadcastArguments(OperatorImport &n) {
  Shape a = n.sizes(0), b = n.sizes(1);
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  return asResult(n, broadcastShapes(a, b));
}

Dim rangeLength(OperatorImport &n) {
  if (isInteger(n.input()->element())) {
    const int64_t step = n.size(2).value();
    if (step == 0 || step == INT64_MIN)
      refuse("its step is ", step);
    return maxDim(ceilDiv((n.size(1) - n.size(0)) * (step > 0 ? 1 : -1), Dim(std::abs(step))), 0);
  }
  Value *steps = n.reshape(n.over(n.minus(n.input(1), n.input(0)), n.input(2)), {});
  const double length = std::ceil(n.scope().resolver().contents(steps).numberAt(0));
  if (!(length >= 0 && length <= double(kMaxElements)))
    refuse("its length would be ", length);
  return int64_t(length);
}

Results range(OperatorImport &n) {
  return n.plus(n.times(n.cast(n.iota(rangeLength(n)), n.input()->element()), n.input(2)),
                n.input(0));
}

constexpr Rule kShapeRules[] = {
    {"BROADCAST_ARGS", "", broadcastArguments},
    {"BROADCAST_TO", "expand", broadcastTo, RuleKind::Moves},
    {"CONCATENATION", "concat", concatenate, RuleKind::Moves},
    {"DEPTH_TO_SPACE", "depth_to_space transpose", depthToSpace, RuleKind::Moves},
    {"EXPAND_DIMS", "reshape", expandDims, RuleKind::Moves},
    {"FILL", "expand", fill, RuleKind::Moves},
    {"PACK", "concat", pack, RuleKind::Moves},
    {"RANGE", "binary", range},
    {"RANK", "", rankOf, RuleKind::Any},
    {"RESHAPE", "reshape", reshape, RuleKind::Moves},
    {"REVERSE_V2", "slice", reverse, RuleKind::Moves},
    {"SHAPE", "", shapeOf, RuleKind::Any},
    {"SPACE_TO_DEPTH", "space_to_depth transpose", spaceToDepth, RuleKind::Moves},
    {"SQUEEZE", "reshape", squeeze, RuleKind::Moves},
    {"TILE", "expand", tile, RuleKind::Moves},
    {"TRANSPOSE", "transpose", transpose, RuleKind::Moves},
    {"ZEROS_LIKE", "", zerosLike, RuleKind::Moves},
};

} // namespace

ArrayRef<Rule> shapeRules() {
  return kShapeRules;
}

} // namespace dlac::importer::tflite
