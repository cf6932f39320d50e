#include "targets/nvdla/legalize/int8/ResidualStream.h"

#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

struct CarryingSum {
  Node *node = nullptr, *behind = nullptr;
  ResidualSum parts;
  Interval branchRange;
};

/// Nothing unless the branch is far smaller, since it takes two roundings at the branch's step to
/// save one at the sum's.
std::optional<Interval> rangeOfSmallBranch(const Node &sum, const ResidualSum &parts) {
  constexpr double kHeadroom = 1.1, kLeastRatio = 1.7;
  const Value &branch = *sum.input(parts.branch);
  if (!branch.measured || !branch.quantization || !sum.output()->quantization ||
      !sum.input(1 - parts.branch)->quantization)
    return std::nullopt;
  const double step = sum.output()->quantization->scale;
  const Interval range = branch.measured->extremes * kHeadroom + Interval{-step, step};
  return kLeastRatio * quant::quantParamsFor(range).scale < step ? std::optional(range)
                                                                 : std::nullopt;
}

Value *roundedWithin(Value *value, Interval range) {
  value->quantization = quant::quantParamsFor(range);
  return value;
}

/// What rounding took off the sum's result, in the units of the next sum. It is computed right
/// behind the sum, so that the operands need not live on.
Value *remainderOf(const CarryingSum &sum, const CarryingSum &next) {
  Builder builder(*sum.behind);
  const size_t branch = sum.parts.branch;
  // A product that two nodes read would be rounded.
  Value *before = sum.parts.stream;
  if (sum.parts.units) {
    before = builder.binary(BinaryFn::Mul, before, sum.parts.units);
    before->quantization = sum.node->input(1 - branch)->quantization;
  }
  Value *added =
      roundedWithin(builder.binary(BinaryFn::Sub, sum.node->output(), before), sum.branchRange);
  const double step = sum.node->output()->quantization->scale;
  Value *remainder =
      roundedWithin(builder.binary(BinaryFn::Sub, sum.node->input(branch), added), {-step, step});
  if (!next.parts.units)
    return remainder;
  const double most =
      step * std::ranges::max(next.parts.units->constant()->asFloats().data<float>(), {}, fabsf);
  return roundedWithin(builder.binary(BinaryFn::Mul, remainder, next.parts.units),
                       {-std::abs(most), std::abs(most)});
}

} // namespace

bool isNormalizedNext(const Value &value) {
  return llvm::any_of(value.users(), [](const Node *user) {
    return user->as<LayerNormOp>() || isOnlyNormalized(*user->output());
  });
}

std::optional<ResidualSum> residualSumOf(const Node &node) {
  if (!applies(node, BinaryFn::Add) || node.input(0)->type() != node.input(1)->type())
    return std::nullopt;
  for (const size_t index : {1, 0}) {
    const Value &branch = *node.input(index);
    ResidualSum sum{index, node.input(1 - index)};
    if (const Node *scaling = sum.stream->producer(); scaling && sum.stream->soleUser() &&
                                                      applies(*scaling, BinaryFn::Mul) &&
                                                      scaling->input(1)->constant())
      sum = {index, scaling->input(), scaling->input(1)};
    if (branch.producer() && sumsProducts(*branch.producer()) && branch.soleUser() &&
        isNormalizedNext(*sum.stream))
      return sum;
  }
  return std::nullopt;
}

Value *addBeforeJoining(Node &node, Builder &builder) {
  if (!applies(node, BinaryFn::Add) || !node.input()->producedBy<ConcatOp>())
    return nullptr;
  const Value &whole = *node.input(), &sum = *node.output();
  const auto isComputed = [](const Value *part) { return !part->constant(); };
  const ArrayRef<Value *> given = whole.producer()->inputs();
  if (!node.input(1)->constant() || !whole.soleUser() || whole.type() != sum.type() ||
      !whole.quantization || !sum.quantization || !isNormalizedNext(sum) || given.size() < 2 ||
      llvm::count_if(given, isComputed) != 1)
    return nullptr;
  const int64_t axis = whole.producedBy<ConcatOp>()->axis;
  const auto folded = [&](const Value *value) {
    Tensors operands;
    for (const Value *operand : value->producer()->inputs())
      operands.push_back(*operand->constant());
    return builder.constant(evaluateNode(*value->producer(), operands, 1).front());
  };
  Value *terms = builder.constant(node.input(1)->constant()->broadcast(sum.sizes()));
  SmallVector<Value *> parts;
  int64_t start = 0;
  for (Value *part : given) {
    Value *own = folded(builder.slice(terms, axis, start, part->dim(axis)));
    start += part->size(axis);
    parts.push_back(builder.binary(BinaryFn::Add, part, own));
    parts.back()->quantization = sum.quantization;
    if (part->constant())
      parts.back() = folded(parts.back());
  }
  return builder.concat(parts, axis);
}

bool carryRemainders(Graph &graph) {
  // By their results.
  llvm::MapVector<const Value *, CarryingSum> sums;
  for (auto node = graph.nodes().begin(); node != graph.nodes().end(); ++node)
    if (const std::optional<ResidualSum> parts = residualSumOf(*node))
      if (const std::optional<Interval> range = rangeOfSmallBranch(*node, *parts))
        sums[node->output()] = {
            &*node, std::next(node) == graph.nodes().end() ? nullptr : &*std::next(node), *parts,
            *range};
  bool changed = false;
  for (const auto &[result, sum] : sums) {
    const auto earlier = sums.find(sum.parts.stream);
    if (earlier == sums.end())
      continue;
    const CarryingSum &before = earlier->second;
    roundedWithin(before.node->input(before.parts.branch), before.branchRange);
    Value *branch = Builder(*sum.node).binary(
        BinaryFn::Add, roundedWithin(sum.node->input(sum.parts.branch), sum.branchRange),
        remainderOf(before, sum));
    graph.setOperand(*sum.node, sum.parts.branch, roundedWithin(branch, sum.branchRange));
    changed = true;
  }
  return changed;
}

} // namespace dlac::nvdla::backend
