// A Loop keeps its body as a region if its shapes are the same on every trip. Otherwise it is
// unrolled if its trips are known, which keeps its sizes fixed, and else they follow the data.
#include "frontend/onnx/rules/control/Loop.h"

#include "frontend/common/Inputs.h"
#include "frontend/onnx/rules/control/LoopState.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "frontend/onnx/sizes/Stacks.h"

namespace dlac::importer {
namespace {

using enum ElementType;

/// A larger trip limit stands for "no limit", and is no size to plan memory for.
constexpr int64_t kMaxStackedTrips = 1 << 24;
/// A body is imported anew whenever the room for its state grows.
constexpr int kMostImportsOfBody = 8;

bool isTrue(const Tensor &condition) {
  return condition && condition.integerAt(0) != 0;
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

/// An estimate.
Dim tripLimit(NodeImport &n) {
  return n.has(0) ? maxDim(estimateOf(n, entryOf(n, n.scalarInput(0), 0)), 0) : INT64_MAX;
}

std::optional<int64_t> givenTrips(NodeImport &n) {
  const auto &dims = n.scope().session().options.dims;
  return dims.contains(kLoopTripsDim) ? std::optional(dims.at(kLoopTripsDim).most) : std::nullopt;
}

std::optional<int64_t> mostTrips(NodeImport &n) {
  const int64_t most = tripLimit(n).most();
  return most <= kMaxStackedTrips ? most : givenTrips(n);
}

/// The length of the stacked results, of which the first is the node's output `firstRow`.
Dim stackedTrips(NodeImport &n, bool neverStopsEarly, size_t firstRow) {
  const Dim limit = tripLimit(n);
  const std::optional<int64_t> given = givenTrips(n);
  if (Estimator::isExact(limit) && limit.most() <= kMaxStackedTrips && (!given || limit.isStatic()))
    return neverStopsEarly ? limit : n.newSymbol("trips", limit);
  if (given)
    return n.newSymbol("trips", *given);
  const std::optional<Room> room = findRoom(n, limit, {.axis = 0, .output = firstRow});
  if (!room || n.scope().resolver().dataSizes() == DataSizes::Refused)
    refuse("it stacks a result on each trip, and nothing bounds the trips; add --max-data-dim SIZE "
           "or --dim ",
           kLoopTripsDim, "=0..SIZE");
  const Dim trips = n.newSymbol("trips", room->most);
  noteSource(n.scope().session(), trips, limit, *room);
  return trips;
}

Items unpackAll(Emitter &e, ArrayRef<LoopState> states, ArrayRef<Value *> &values) {
  Items items;
  for (const LoopState &state : states)
    items.push_back(state.unpack(e, values));
  return items;
}

/// A row whose size the body finds is padded, and stacked with its shape.
Item addRow(Body &region, const Item &row, bool mayPad) {
  const auto form = commonForm({row.tensor()}, [&](Dim size) { return region.isLocal(size); });
  if (!mayPad || form->raggedAxes.empty()) {
    region.addRow(row.tensor().value);
    return row;
  }
  Item stack = toStack(region.emitter(), row, *form);
  for (Value *part : valuesOf(stack))
    region.addRow(region.emitter().squeeze(part, 0));
  return stack;
}

/// Gives nothing if a state has had to change.
std::optional<Items> addLoop(NodeImport &n, MutableArrayRef<LoopState> states, DataSizes sizes) {
  Value *start = initialCondition(n);
  SmallVector<Value *> operands{n.has(0) ? n.scalarInput(0) : n.sizeScalar(INT64_MAX),
                                n.reshape(start, {})};
  for (const LoopState &state : states)
    llvm::append_range(operands, state.start());

  Body region(n, sizes);
  Emitter &inner = region.emitter();
  SmallVector<Value *> inputs;
  for (const Value *operand : operands)
    inputs.push_back(region.addInput(operand->type()));
  region.scope().resolver().estimator().addCounter(inputs[0], tripLimit(n).most() - 1);
  Value *condition = inner.reshape(inputs[1], start->shape());
  ArrayRef<Value *> packed = ArrayRef<Value *>(inputs).drop_front(2);
  const Items given = unpackAll(inner, states, packed);
  Items results = region.run(loopBody(n), bodyArguments(inputs[0], condition, given));
  bool hasChanged = false;
  for (size_t i = 0; i < states.size(); ++i)
    hasChanged |= states[i].adapt(region, given[i], results[i + 1], mostTrips(n));
  if (hasChanged)
    return {};

  Value *next = inner.reshape(results[0].tensor().value, {});
  region.addOutput(next);
  for (size_t i = 0; i < states.size(); ++i)
    for (Value *value : states[i].pack(inner, results[i + 1]))
      region.addOutput(value);
  Items rows;
  for (const Item &row : llvm::drop_begin(results, states.size() + 1))
    rows.push_back(addRow(region, row, sizes == DataSizes::WholeCrops));
  LoopOp op{int64_t(operands.size()) - 2};
  const bool keepsOn = results[0].tensor().value == condition || isTrue(region.constant(next));
  if (!rows.empty())
    op.trips = stackedTrips(n, keepsOn && isTrue(n.scope().resolver().constant(operands[1])),
                            states.size());
  llvm::append_range(operands, region.captured());
  Regions regions;
  regions.push_back(region.finish());
  packed = n.addNode(op, operands, std::move(regions)).outputs();
  Items outputs = unpackAll(n, states, packed);
  for (const Item &stack : withValues(rows, packed))
    outputs.push_back(TypedValue{evenRows(n, stack), stack.parts[0].element});
  return outputs;
}

Results keepLoop(NodeImport &n, DataSizes sizes) {
  loopBody(n);
  std::vector<LoopState> states;
  for (const Item &item : n.items().drop_front(2))
    states.emplace_back(n, item);
  for (int count = 0; count < kMostImportsOfBody; ++count)
    if (std::optional<Items> outputs = addLoop(n, states, sizes))
      return std::move(*outputs);
  refuse("what it carries grows ever faster; add --max-data-dim SIZE");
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

/// The last chunk that a loop takes of a tensor is often short, so crops may vary if the body can
/// do with that.
Results followData(NodeImport &n) {
  try {
    return keepLoop(n, DataSizes::Any);
  } catch (const Error &) {
    return keepLoop(n, DataSizes::WholeCrops);
  }
}

} // namespace

TypedValue stackRows(NodeImport &n, ArrayRef<Item> rows, const ModelPort &port) {
  if (!rows.empty())
    return {n.stack(valuesOf(rows), 0), rows[0].tensor().element};
  TensorType type{port.element.value_or(F32), {0}};
  for (const DeclaredDim &dim : port.shape.value_or(std::vector<DeclaredDim>()))
    type.shape.push_back(std::max<int64_t>(dim.size, 0));
  return {n.constant(Tensor(type)), type.element};
}

Results importLoop(NodeImport &n) {
  const auto keepFixed = [&] { return keepLoop(n, DataSizes::Refused); };
  const auto unroll = [&] { return unrollLoop(n); };
  if (n.scope().resolver().dataSizes() == DataSizes::Refused)
    return either(keepFixed, "it cannot be unrolled", unroll);
  try {
    return either(keepFixed, "", unroll);
  } catch (const Error &) {
    return followData(n);
  }
}

} // namespace dlac::importer
