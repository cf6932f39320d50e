// If and Scan, which keep their bodies as regions.
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/control/Loop.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/Movement.h"

namespace dlac::importer {
namespace {

void expectTensors(ArrayRef<Item> items) {
  for (const Item &item : items)
    item.tensor();
}

const OnnxGraph &branchBody(NodeImport &n, bool condition) {
  return n.graphAttr(condition ? "then_branch" : "else_branch");
}

Results takeOneBranch(NodeImport &n) {
  const OnnxGraph *bodies[] = {&branchBody(n, false), &branchBody(n, true)};
  return runInline(n, *bodies[n.numberInput(0) != 0], {});
}

Results keepBothBranches(NodeImport &n) {
  return addBranches(n, n.scalarInput(0), [&](Body &branch, bool isTrue) {
    branch.captureFor(branchBody(n, true));
    branch.captureFor(branchBody(n, false));
    return branch.run(branchBody(n, isTrue), {});
  });
}

/// Whether the condition asks if a size that the data decides is 1.
bool asksForUnitSize(NodeImport &n) {
  const Value *condition = n.input();
  while (condition->producedBy<ReshapeOp>() || condition->producedBy<CastOp>())
    condition = condition->producer()->input();
  const auto *binary = condition->producedBy<BinaryOp>();
  if (!binary || binary->fn != BinaryFn::Equal || condition->type().elementCount() != 1)
    return false;
  Value *size = condition->producer()->input(0), *other = condition->producer()->input(1);
  return isInteger(size->element()) && estimateOf(n, other) == 1 &&
         dependsOnData(n, estimateOf(n, size));
}

/// Exporters squeeze an axis in a branch if its size is 1. As at a Squeeze, such a size is taken
/// not to be 1 where the rank would depend on it.
Results takeUsualBranch(NodeImport &n) {
  if (!asksForUnitSize(n))
    return takeOneBranch(n);
  branchBody(n, true);
  Items results = runInline(n, branchBody(n, false), {});
  for (Item &item : results)
    for (TypedValue &part : item.parts)
      part.value = n.checked(part.value, n.unary(UnaryFn::Not, n.input()),
                             "the data gives a size of 1, which would change its result's rank");
  return results;
}

Results ifRule(NodeImport &n) {
  if (n.fixedInput(0))
    return takeOneBranch(n);
  return either([&] { return keepBothBranches(n); }, "its branch cannot be chosen at import",
                [&] { return takeUsualBranch(n); });
}

/// One entry for each of `count` tensors, 0 by default.
Ints scanList(NodeImport &n, StringRef name, size_t count) {
  const Ints list = n.intsAttr(name, Ints(count, 0));
  expectLength(name, list.size(), int64_t(count));
  return list;
}

/// The scanned inputs, each with its steps along axis 0 in the order in which they are taken.
SmallVector<Value *> orderSteps(NodeImport &n, ArrayRef<Item> scanned) {
  const Ints axes = scanList(n, "scan_input_axes", scanned.size());
  const Ints backwards =
      scanList(n, n.opset() < 9 ? "directions" : "scan_input_directions", scanned.size());
  SmallVector<Value *> steps = valuesOf(scanned);
  for (size_t i = 0; i < steps.size(); ++i) {
    Value *x = n.moveAxis(steps[i], normalizeAxis(axes[i], steps[i]->rank()), 0);
    if (i > 0 && (x = n.assumeSize(x, 0, steps[0]->dim(0)))->dim(0) != steps[0]->dim(0))
      refuse("its inputs have ", steps[0]->dim(0), " and ", x->dim(0), " steps");
    steps[i] = backwards[i] ? n.reverse(x, 0) : x;
  }
  return steps;
}

Items scanOnce(NodeImport &n, ArrayRef<Item> operands) {
  const OnnxGraph &body = n.graphAttr("body");
  const int64_t scannedCount = n.intAttr("num_scan_inputs");
  const size_t stateCount = operands.size() - scannedCount;
  if (scannedCount < 1 || scannedCount > int64_t(operands.size()) ||
      body.outputs.size() < stateCount)
    refuse("num_scan_inputs is ", scannedCount, ", which its inputs and its body do not fit");
  const SmallVector<Value *> steps = orderSteps(n, operands.drop_front(stateCount));

  CountedLoop loop(n, steps[0]->dim(0), valuesOf(operands.take_front(stateCount)));
  SmallVector<Value *> arguments(loop.states().begin(), loop.states().end());
  for (Value *x : steps)
    arguments.push_back(loop.step(x));
  const Items inner = loop.run(body, withValues(operands, arguments));
  expectTensors(inner);
  const SmallVector<Value *> values = valuesOf(inner);
  const ArrayRef<Value *> all = values;
  Items results =
      withValues(inner, loop.close(all.take_front(stateCount), all.drop_front(stateCount)));

  const size_t rowCount = results.size() - stateCount;
  const Ints axes = scanList(n, "scan_output_axes", rowCount);
  const Ints backwards = scanList(n, "scan_output_directions", rowCount);
  for (size_t i = 0; i < rowCount; ++i) {
    Value *&rows = results[stateCount + i].parts[0].value;
    rows = n.moveAxis(backwards[i] ? n.reverse(rows, 0) : rows, 0,
                      normalizeAxis(axes[i], rows->rank()));
  }
  return results;
}

/// In opset 8 every tensor has a batch axis before the others.
Results scanEachOfBatch(NodeImport &n) {
  if (n.has(0))
    refuse("sequence_lens is not supported; export the model with opset 9 or later");
  expectRank(n.input(1), "its first operand", 1, kMaxRank);
  const ArrayRef<Item> operands = n.items().drop_front();
  expectTensors(operands);
  std::vector<Items> rows(n.graphAttr("body").outputs.size());
  for (int64_t index = 0; index < n.input(1)->size(0); ++index) {
    SmallVector<Value *> slices;
    for (Value *x : valuesOf(operands))
      slices.push_back(n.pick(x, 0, index));
    for (auto [list, result] : llvm::zip(rows, scanOnce(n, withValues(operands, slices))))
      list.push_back(result);
  }
  Items results;
  for (const auto &[list, port] : llvm::zip(rows, n.graphAttr("body").outputs))
    results.push_back(stackRows(n, list, port));
  return results;
}

Results scan(NodeImport &n) {
  if (n.opset() < 9)
    return scanEachOfBatch(n);
  expectTensors(n.items());
  return scanOnce(n, n.items());
}

constexpr Rule kControlRules[] = {
    {"If", 1, "if", ifRule},
    {"Loop", 1, "loop", importLoop},
    {"Scan", 8, "loop gather", scan},
};

} // namespace

ArrayRef<Rule> controlRules() {
  return kControlRules;
}

} // namespace dlac::importer
