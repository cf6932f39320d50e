#include "targets/c/passes/PermutedOps.h"

#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "passes/Match.h"

namespace dlac::tuned {
namespace {

constexpr int64_t kNchwAxisOfNhwcAxis[] = {0, 2, 3, 1};
constexpr int64_t kNhwcAxisOfNchwAxis[] = {0, 3, 1, 2};

template <class List>
List inNhwcOrder(const List &items) {
  return items.empty() ? items : permuted(items, kNchwAxisOfNhwcAxis);
}

std::optional<Op> renumberAxes(const Node &node) {
  if (const auto *slice = node.as<SliceOp>())
    return SliceOp{inNhwcOrder(slice->starts), inNhwcOrder(slice->sizes),
                   inNhwcOrder(slice->steps)};
  if (const auto *pad = node.as<PadOp>())
    return PadOp{inNhwcOrder(pad->begin), inNhwcOrder(pad->end), pad->mode};
  if (const auto *concat = node.as<ConcatOp>())
    return ConcatOp{kNhwcAxisOfNchwAxis[concat->axis]};
  if (const auto *softmax = node.as<SoftmaxOp>(); softmax && softmax->axis == 1)
    return SoftmaxOp{3, softmax->logarithm};
  if (const auto *reduce = node.as<ReduceOp>(); reduce && reduce->axes == Ints{1})
    return ReduceOp{reduce->kind, {3}};
  if (const auto *resize = node.as<ResizeOp>(); resize && node.inputs().size() == 1) {
    ResizeOp op = *resize;
    op.shape = inNhwcOrder(op.shape);
    op.scales = inNhwcOrder(op.scales);
    return op;
  }
  return std::nullopt;
}

std::optional<Op> onNhwc(const Node &node) {
  const Value *input = node.input(), *result = node.output();
  if (node.as<UnaryOp>() || node.as<BinaryOp>())
    return node.op();
  if (node.as<ReshapeOp>() && input->dim(0) == result->dim(0) && input->dim(1) == result->dim(1))
    return ReshapeOp{nhwcShape(result->shape())};
  return result->rank() == 4 ? renumberAxes(node) : std::nullopt;
}

View addDepthToSpace(Builder &builder, const Node &node, const DepthToSpaceOp &op) {
  Value *x = wholeNhwc(builder, toNhwc(builder, node.input()));
  const Shape result = nhwcShape(node.output()->shape());
  Shape split{x->dim(0), x->dim(1), x->dim(2), op.blockSize, op.blockSize};
  split.insert(op.channelsFirst ? split.begin() + 3 : split.end(), result[3]);
  x = builder.transpose(builder.reshape(x, split),
                        op.channelsFirst ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 1, 3, 2, 4, 5});
  return View::whole(builder.reshape(x, result));
}

constexpr int kDeepestFormula = 12;

bool isRound(const Node &node) {
  return node.as<UnaryOp>() && node.as<UnaryOp>()->fn == UnaryFn::Round;
}

bool isTerm(const Value *value, int depth) {
  return depth < kDeepestFormula && value->soleUser() &&
         (value->producedBy<BinaryOp>() || value->producedBy<CastOp>());
}

bool isNumber(const Value *value) {
  return value->constant() && value->type().elementCount() == 1;
}

void findOperands(const Node &node, int depth, SmallVector<const Value *> &operands) {
  for (const Value *input : node.inputs()) {
    if (isTerm(input, depth))
      findOperands(*input->producer(), depth + 1, operands);
    else if (!isNumber(input))
      operands.push_back(input);
  }
}

Value *addFormula(Builder &builder, const Node &node, int depth) {
  SmallVector<Value *> operands;
  for (Value *input : node.inputs())
    operands.push_back(isTerm(input, depth) ? addFormula(builder, *input->producer(), depth + 1)
                       : isNumber(input)    ? builder.raiseRank(input, 4)
                                            : wholeNhwc(builder, toNhwc(builder, input)));
  return builder.add(node.op(), operands);
}

} // namespace

bool leadsToRound(const Node &node) {
  const Node *last = &node;
  for (int depth = 0; last->outputs().size() == 1 && isTerm(last->output(), depth); ++depth)
    last = last->output()->soleUser();
  return last != &node && isRound(*last);
}

View addRoundedFormula(Builder &builder, const Node &node) {
  if (!isRound(node) || !suitsNhwc(node.output()))
    return {};
  SmallVector<const Value *> operands;
  findOperands(node, 0, operands);
  if (!llvm::all_of(operands, suitsNhwc) ||
      llvm::none_of(operands, [](const Value *operand) { return bool(findNhwc(operand)); }))
    return {};
  return View::whole(addFormula(builder, node, 0));
}

View addPermutedOp(Builder &builder, const Node &node) {
  // A pad's second operand is a scalar.
  const ArrayRef<Value *> tensors = node.as<PadOp>() ? node.inputs().take_front() : node.inputs();
  if (!llvm::all_of(tensors, [](const Value *tensor) { return tensor && suitsNhwc(tensor); }))
    return {};
  if (const auto *op = node.as<DepthToSpaceOp>())
    return addDepthToSpace(builder, node, *op);
  std::optional<Op> op = onNhwc(node);
  if (!op)
    return {};
  SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
  for (size_t index = 0; index < tensors.size(); ++index)
    operands[index] = wholeNhwc(builder, toNhwc(builder, tensors[index]));
  return View::whole(builder.add(std::move(*op), operands));
}

} // namespace dlac::tuned
