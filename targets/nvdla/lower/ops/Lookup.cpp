// Each index becomes a pixel with a 1 in its row's channel, and a convolution with the table as its
// weights picks that row. Every number on the way is whole, so nothing is rounded.
#include "targets/nvdla/lower/ops/Lookup.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "support/Half.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// fp16 has every whole number up to here.
constexpr int64_t kMostTableRows = 2048;

Operand oneHot(Context &context, const Operand &indices, int64_t rows) {
  using enum SdpStep::Kind;
  // A negative index counts from the end.
  StepBuilder wrap(context, indices);
  wrap.apply(Mul, -1).relu().apply(Min, 1).apply(Mul, double(rows)).apply(Add, indices);
  const Filter copies{
      Tensor::ofFloats({1}, {1}), std::vector<Filter::Line>(rows, {0, 0}), {{0, 0}}};
  std::vector<float> minusRows(rows);
  for (int64_t row = 0; row < rows; ++row)
    minusRows[row] = float(-row);
  StepBuilder steps(context, convolve(context, wrap.finish(), copies, {indices.shape[2]},
                                      {indices.shape[3]}, minusRows));
  return steps.apply(PRelu, -1).apply(Mul, -1).apply(Add, 1).relu().finish();
}

std::string lookupViolation(const Node &node) {
  if (node.input(1)->constant())
    return {};
  if (!isLookup(node))
    return "the indices must be constant, or else the data a constant of floats";
  const int64_t rows = node.input()->size(node.as<GatherOp>()->axis);
  if (rows > kMostTableRows)
    return text("its table has ", rows, " rows, and fp16 counts only to ", kMostTableRows);
  return rangeViolation(node.input(), "a constant", kHalfMax);
}

} // namespace

bool isLookup(const Node &node) {
  return node.as<GatherOp>() && node.input()->constant() && isFloat(node.input()->element()) &&
         !node.input(1)->constant();
}

bool holdsIndices(const Value &value) {
  if (!isInteger(value.element()) || elementBits(value.element()) <= 8 || value.constant() ||
      value.isGraphOutput() || value.users().empty())
    return false;
  return llvm::all_of(value.users(), [](const Node *user) {
    const bool keepsNumbers = user->as<ReshapeOp>() || user->as<TransposeOp>() ||
                              user->as<SliceOp>() ||
                              (user->as<CastOp>() && isSignedInteger(user->output()->element()) &&
                               elementBits(user->output()->element()) >= 32);
    return isLookup(*user) || (keepsNumbers && holdsIndices(*user->output()));
  });
}

Constraint hasConstantIndicesOrTable() {
  return {text("The indices are constant, or the data is a constant of floats with at most ",
               kMostTableRows, " rows."),
          lookupViolation};
}

Operand lowerLookup(Context &context, const Node &node) {
  const int64_t axis = node.as<GatherOp>()->axis, count = product(node.input(1)->sizes());
  const Ints sizes = node.input()->sizes();
  const int64_t rows = sizes[axis], outer = product(ArrayRef<int64_t>(sizes).take_front(axis)),
                inner = product(ArrayRef<int64_t>(sizes).drop_front(axis + 1));
  const Ints column{1, 1, count, 1};
  const Operand indices =
      context.settle(context.operand(node.input(1)).reshaped(column), layoutOf(column, 1));

  Filter table{node.input()->constant()->asFloats()};
  for (const int64_t offset : offsetsOf({outer, inner}, {rows * inner, 1}))
    table.kernels.push_back({offset, 0});
  for (int64_t row = 0; row < rows; ++row)
    table.lanes.push_back({row * inner, 0});
  const Operand picked = convolve(context, oneHot(context, indices, rows), table, {count}, {});
  return context.transpose(picked.reshaped({outer, inner, count}), {0, 2, 1});
}

} // namespace dlac::nvdla::backend
