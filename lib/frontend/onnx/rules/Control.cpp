// If, Loop and Scan. They keep their bodies as regions where they can. Where a body's shapes depend
// on the path taken, the path is followed at import instead.
#include "frontend/common/Inputs.h"
#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

using enum ElementType;

/// A larger trip limit stands for "no limit", and is no size to plan memory for.
constexpr int64_t kMaxStackedTrips = 1 << 24;

bool isTrue(const Tensor &condition) {
  return condition && condition.integerAt(0) != 0;
}

/// Tries the second way if the first is refused, and gives both reasons if that is refused too.
Results either(NodeImport &n, Results (*first)(NodeImport &), StringRef instead,
               Results (*second)(NodeImport &)) {
  std::string reason;
  try {
    return first(n);
  } catch (const Error &error) {
    reason = error.what();
  }
  try {
    return second(n);
  } catch (const Error &error) {
    if (reason == error.what())
      throw;
    refuse(reason, "; and ", instead, ": ", error.what());
  }
}

/// The values of all the items' parts, in order.
SmallVector<Value *> valuesOf(ArrayRef<Item> items) {
  SmallVector<Value *> values;
  for (const Item &item : items)
    for (const TypedValue &part : item.parts)
      values.push_back(part.value);
  return values;
}

/// The same items, with other values in their parts.
Items withValues(ArrayRef<Item> pattern, ArrayRef<Value *> values) {
  Items items = pattern;
  const auto *next = values.begin();
  for (Item &item : items)
    for (TypedValue &part : item.parts)
      part.value = *next++;
  return items;
}

void expectSameStructure(ArrayRef<Item> a, ArrayRef<Item> b, StringRef what) {
  const auto isSame = [](const Item &x, const Item &y) {
    return x.kind == y.kind && x.parts.size() == y.parts.size();
  };
  if (!std::equal(a.begin(), a.end(), b.begin(), b.end(), isSame))
    refuse(what, " differ in their number, their kind or their length");
}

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

/// A size on which the branches may differ becomes a symbol.
TensorType commonType(NodeImport &n, const Body &first, const TensorType &a, const TensorType &b) {
  if (a.element != b.element || a.rank() != b.rank())
    refuse("its branches give ", a, " and ", b);
  TensorType common = a;
  for (auto [size, other] : llvm::zip(common.shape, b.shape))
    if (size != other || first.isLocal(size))
      size = n.newSymbol("branch", std::max(size.most(), other.most()));
  return common;
}

Results keepBothBranches(NodeImport &n) {
  Body branches[] = {Body(n), Body(n)};
  Items results[2];
  for (const int index : {0, 1}) {
    // Both take the same arguments.
    branches[index].captureFor(branchBody(n, true));
    branches[index].captureFor(branchBody(n, false));
    results[index] = branches[index].run(branchBody(n, index == 0), {});
  }
  expectSameStructure(results[0], results[1], "the results of its branches");
  IfOp op;
  for (const auto &[a, b] : llvm::zip(valuesOf(results[0]), valuesOf(results[1]))) {
    op.results.push_back(commonType(n, branches[0], a->type(), b->type()));
    branches[0].addOutput(a);
    branches[1].addOutput(b);
  }
  SmallVector<Value *> operands{n.scalarInput(0)};
  llvm::append_range(operands, branches[0].captured());
  Regions regions;
  for (Body &branch : branches)
    regions.push_back(branch.finish());
  return withValues(results[0], n.addNode(op, operands, std::move(regions)).outputs());
}

Results ifRule(NodeImport &n) {
  if (n.fixedInput(0))
    return takeOneBranch(n);
  return either(n, keepBothBranches, "its branch cannot be chosen at import", takeOneBranch);
}

/// A Loop's body takes (iteration, condition, carried...) and gives (condition, carried...,
/// rows...).
const OnnxGraph &loopBody(NodeImport &n) {
  const OnnxGraph &body = n.graphAttr("body");
  if (n.items().size() < 2 || body.outputs.size() < n.items().size() - 1)
    refuse("it has ", n.items().size(), " inputs, which its body's ", body.outputs.size(),
           " outputs do not fit");
  return body;
}

Value *initialCondition(NodeImport &n) {
  return n.has(1) ? n.input(1) : n.scalar(Bool, 1);
}

Items bodyArguments(Value *iteration, Value *condition, ArrayRef<Item> carried) {
  Items arguments{TypedValue{iteration, I64}, TypedValue{condition, Bool}};
  llvm::append_range(arguments, carried);
  return arguments;
}

/// The length of the stacked results.
Dim stackedTrips(NodeImport &n, bool neverStopsEarly) {
  const auto &dims = n.scope().session().options.dims;
  const bool hasBound = dims.contains(kLoopTripsDim);
  if (n.has(0) && (!hasBound || n.fixedInput(0))) {
    const Dim limit = maxDim(n.sizeInput(0), 0);
    if (limit.most() <= kMaxStackedTrips)
      return neverStopsEarly ? limit : n.newSymbol("trips", limit);
  }
  if (!hasBound)
    refuse("it stacks a result on each trip, and nothing bounds the trips; add --dim ",
           kLoopTripsDim, "=0..SIZE");
  return n.newSymbol("trips", dims.at(kLoopTripsDim).most);
}

Results keepLoop(NodeImport &n) {
  const OnnxGraph &body = loopBody(n);
  const ArrayRef<Item> initial = n.items().drop_front(2);
  Value *start = initialCondition(n);
  SmallVector<Value *> operands{n.has(0) ? n.scalarInput(0) : n.sizeScalar(INT64_MAX),
                                n.reshape(start, {})};
  llvm::append_range(operands, valuesOf(initial));

  Body region(n);
  SmallVector<Value *> inputs;
  for (const Value *operand : operands)
    inputs.push_back(region.addInput(operand->type()));
  Value *condition = region.emitter().reshape(inputs[1], start->shape());
  const Items results =
      region.run(body, bodyArguments(inputs[0], condition,
                                     withValues(initial, ArrayRef<Value *>(inputs).drop_front(2))));
  const ArrayRef<Item> outputs = ArrayRef<Item>(results).drop_front();
  const ArrayRef<Item> carried = outputs.take_front(initial.size()),
                       rows = outputs.drop_front(initial.size());
  expectSameStructure(initial, carried, "the values that it carries from trip to trip");

  Value *next = results[0].tensor().value;
  region.addOutput(region.emitter().reshape(next, {}));
  for (Value *value : valuesOf(carried))
    region.addOutput(value);
  for (const Item &row : rows)
    region.addRow(row.tensor().value);
  LoopOp op{int64_t(operands.size()) - 2};
  if (!rows.empty())
    op.trips = stackedTrips(
        n, isTrue(n.scope().resolver().constant(operands[1])) &&
               (next == condition || isTrue(region.constant(region.emitter().reshape(next, {})))));
  llvm::append_range(operands, region.captured());
  Regions regions;
  regions.push_back(region.finish());
  return withValues(outputs, n.addNode(op, operands, std::move(regions)).outputs());
}

/// With no trips there is only the declared type to go by.
TypedValue stackRows(NodeImport &n, ArrayRef<Item> rows, const ModelPort &port) {
  if (!rows.empty())
    return {n.stack(valuesOf(rows), 0), rows[0].tensor().element};
  TensorType type{port.element.value_or(F32), {0}};
  for (const DeclaredDim &dim : port.shape.value_or(std::vector<DeclaredDim>()))
    type.shape.push_back(std::max<int64_t>(dim.size, 0));
  return {n.constant(Tensor(type)), type.element};
}

Results unrollLoop(NodeImport &n) {
  const OnnxGraph &body = loopBody(n);
  const int64_t limit = n.has(0) ? n.sizeInput(0).value() : INT64_MAX;
  Value *condition = initialCondition(n);
  Items carried = n.items().drop_front(2);
  const size_t firstRow = carried.size() + 1;
  std::vector<Items> rows(body.outputs.size() - firstRow);
  for (int64_t trip = 0;
       trip < limit && isTrue(n.scope().resolver().contents(n.reshape(condition, {}))); ++trip) {
    const Items results = runInline(n, body, bodyArguments(n.sizeScalar(trip), condition, carried));
    condition = results[0].tensor().value;
    carried.assign(results.begin() + 1, results.begin() + int64_t(firstRow));
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i].push_back(results[firstRow + i].tensor());
  }
  for (size_t i = 0; i < rows.size(); ++i)
    carried.push_back(stackRows(n, rows[i], body.outputs[firstRow + i]));
  return carried;
}

Results loop(NodeImport &n) {
  return either(n, keepLoop, "it cannot be unrolled", unrollLoop);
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
    {"Loop", 1, "loop", loop},
    {"Scan", 8, "loop gather", scan},
};

} // namespace

ArrayRef<Rule> controlRules() {
  return kControlRules;
}

} // namespace dlac::importer
