// Operators that only move elements. Most are views and cost nothing until a layer reads them.
#include "ir/ops/Movement.h"

#include "ir/ops/Control.h"
#include "ir/ops/Elementwise.h"
#include "quant/loops/UnrollLoops.h"
#include "targets/nvdla/lower/ops/Lookup.h"

namespace dlac::nvdla::backend {
namespace {

/// Views know no shape, and the device has one type of number.
Operand lowerAlias(Context &context, const Node &node) {
  return context.operand(node.input());
}

Operand lowerTranspose(Context &context, const Node &node) {
  return context.transpose(context.operand(node.input()), node.as<TransposeOp>()->permutation);
}

Operand lowerExpand(Context &context, const Node &node) {
  return context.expand(context.operand(node.input()), node.output()->sizes());
}

Operand lowerSlice(Context &context, const Node &node) {
  const SliceOp &slice = *node.as<SliceOp>();
  Operand x = context.operand(node.input());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    // A step that is never taken can be of any size.
    const int64_t count = slice.sizes[axis].value(), step = count > 1 ? slice.steps[axis] : 1;
    x = context.slice(x, axis, {slice.starts[axis].value(), count, step});
  }
  return x;
}

/// A dense block concatenates ever longer lists. Each then holds the one before it in place.
Operand lowerConcat(Context &context, const Node &node) {
  const int64_t axis = node.as<ConcatOp>()->axis;
  std::vector<Value *> values = node.inputs().vec();
  for (size_t count = values.size() - 1; count > 1; --count) {
    const auto earlier = context.concatenations.find({axis, node.inputs().take_front(count).vec()});
    if (earlier == context.concatenations.end())
      continue;
    values.erase(values.begin() + 1, values.begin() + int64_t(count));
    values.front() = earlier->second;
    break;
  }
  context.concatenations[{axis, node.inputs().vec()}] = node.output();
  std::vector<Operand> parts;
  for (const Value *value : values)
    if (value->size(axis) > 0)
      parts.push_back(context.operand(value));
  return context.concat(parts, axis);
}

int64_t paddedIndex(int64_t index, int64_t size, PadMode mode) {
  if (mode == PadMode::Edge || size == 1)
    return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == PadMode::Wrap ? size : 2 * size - 2;
  index = (index % period + period) % period;
  return index < size ? index : period - index;
}

Operand lowerPad(Context &context, const Node &node) {
  const PadOp &pad = *node.as<PadOp>();
  const double fill = node.input(1) ? node.input(1)->constant()->numberAt(0) : 0;
  Operand x = context.operand(node.input());
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t before = pad.begin[axis].value(), after = pad.end[axis].value();
    if (pad.mode == PadMode::Constant || before + after == 0) {
      x = context.pad(x, axis, before, after, fill);
      continue;
    }
    Ints indices;
    for (int64_t index = -before; index < x.shape[axis] + after; ++index)
      indices.push_back(paddedIndex(index, x.shape[axis], pad.mode));
    x = context.gather(x, axis, indices);
  }
  return x;
}

Operand lowerGather(Context &context, const Node &node) {
  if (isLookup(node))
    return lowerLookup(context, node);
  const int64_t axis = node.as<GatherOp>()->axis;
  Ints indices = node.input(1)->constant()->integers();
  for (int64_t &index : indices)
    index += index < 0 ? node.input()->size(axis) : 0;
  return context.gather(context.operand(node.input()), axis, indices);
}

Operand lowerDepthToSpace(Context &context, const Node &node) {
  const DepthToSpaceOp &op = *node.as<DepthToSpaceOp>();
  const Operand x = context.operand(node.input());
  const int64_t n = x.shape[0], b = op.blockSize, c = x.shape[1] / (b * b);
  const int64_t h = x.shape[2], w = x.shape[3];
  return op.channelsFirst ? context.transpose(x.reshaped({n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3})
                          : context.transpose(x.reshaped({n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2});
}

Operand lowerSpaceToDepth(Context &context, const Node &node) {
  const int64_t b = node.as<SpaceToDepthOp>()->blockSize;
  const Operand x = context.operand(node.input());
  const Ints blocks{x.shape[0], x.shape[1], x.shape[2] / b, b, x.shape[3] / b, b};
  const Operand y = context.transpose(x.reshaped(blocks), {0, 3, 5, 1, 2, 4});
  return context.settle(y, layoutOf(node.output()->sizes(), 1));
}

std::string indexViolation(const Node &node) {
  const Tensor *indices = node.input(1)->constant();
  const int64_t size = node.input()->size(node.as<GatherOp>()->axis);
  for (int64_t index : indices ? indices->integers() : Ints())
    if (index < -size || index >= size)
      return text("index ", index, " is outside an axis of ", size);
  return {};
}

std::string castViolation(const Node &node) {
  const ElementType to = node.output()->element();
  return isFloat(to) || (holdsIndices(*node.output()) && isInteger(node.input()->element()))
             ? ""
             : text("it casts to ", to, ", not to a float");
}

/// Lowering meets no loop: this holds for none that is left.
std::string loopViolation(const Node &node) {
  const std::string obstacle = quant::unrollingObstacle(node);
  return obstacle.empty() ? "the hardware has no loops, and beside a CPU none is unrolled"
                          : obstacle;
}

} // namespace

Rules movementRules() {
  return {
      {CastOp::kName,
       lowerAlias,
       {{"It casts to a float, or the indices of a lookup.", castViolation}}},
      {ConcatOp::kName, lowerConcat, {hasConstantsInRange()}},
      {DepthToSpaceOp::kName, lowerDepthToSpace},
      {ExpandOp::kName, lowerExpand},
      {GatherOp::kName,
       lowerGather,
       {hasConstantIndicesOrTable(), {"Constant indices are in range.", indexViolation}}},
      {LoopOp::kName,
       nullptr,
       {{"Its number of steps is known, so that it is unrolled: to at most 65536 nodes, and "
         "without --fallback.",
         loopViolation}}},
      {PadOp::kName, lowerPad, {isConstant(1, "fill value"), hasConstantsInRange()}},
      {ReshapeOp::kName, lowerAlias},
      {SliceOp::kName, lowerSlice},
      {SpaceToDepthOp::kName, lowerSpaceToDepth},
      {TransposeOp::kName, lowerTranspose},
  };
}

} // namespace dlac::nvdla::backend
