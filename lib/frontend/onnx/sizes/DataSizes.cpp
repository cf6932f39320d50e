#include "frontend/onnx/sizes/DataSizes.h"

#include "ir/ops/sizes/Checks.h"

#include <cmath>

namespace dlac::importer {
namespace {

/// A wider bound, such as that of an i32, is no size to plan memory for.
constexpr int64_t kMostDerivedSize = 1 << 24;
/// So many elements are worth having for a program that takes every input.
constexpr double kAffordableElements = 1 << 24;
constexpr char kUnbounded[] =
    "a size depends on the data, and nothing in the model bounds it; add --max-data-dim SIZE";

const ModelPort *declaredOutput(const NodeImport &n, size_t output) {
  if (!n.scope().isOutermost() || output >= n.outputCount())
    return nullptr;
  for (const ModelPort &port : n.scope().session().model.graph.outputs)
    if (port.name == n.node().outputs[output] && port.kind == PortKind::Tensor && port.shape)
      return &port;
  return nullptr;
}

/// Of the outputs whose every size is declared.
std::optional<int64_t> largestDeclaredSize(const OnnxGraph &graph) {
  std::optional<int64_t> largest;
  for (const ModelPort &port : graph.outputs)
    if (port.kind == PortKind::Tensor && port.shape &&
        llvm::all_of(*port.shape, [](const DeclaredDim &dim) { return dim.size >= 0; }))
      for (const DeclaredDim &dim : *port.shape)
        largest = std::max(largest.value_or(0), dim.size);
  return largest;
}

Dim readWithin(NodeImport &n, Value *number, Dim estimate, int64_t least, const Room &room) {
  Session &session = n.scope().session();
  const Dim symbol = addSizeRead(n, session, number, std::max(least, estimate.least()), room);
  n.estimator().noteRead(estimate, symbol);
  noteSource(session, symbol, estimate, room);
  return symbol;
}

void refuseIfMentioned(const Graph &graph, ArrayRef<Dim> symbols) {
  for (const Node &node : graph.nodes()) {
    node.op().withDims([&](Dim size) {
      if (llvm::is_contained(symbols, size))
        refuse(node.describe(), ": ", kUnbounded);
      return size;
    });
    for (const auto &region : node.regions())
      refuseIfMentioned(*region, symbols);
  }
}

} // namespace

Value *entryOf(Emitter &e, Value *list, int64_t position) {
  if (!isInteger(list->element()))
    refuse("it takes a size from ", list->type(), ", which must hold integers");
  return e.cast(e.pick(e.flatten(list), 0, position), ElementType::I64);
}

Dim estimateOf(NodeImport &n, Value *number) {
  return n.estimator().estimate(number)[0];
}

Shape listInput(NodeImport &n, size_t index) {
  return n.isKnown(index) ? n.sizesInput(index) : n.estimator().estimate(n.input(index));
}

Dim addSizeRead(Emitter &e, Session &session, Value *number, int64_t least, const Room &room) {
  const Dim symbol = session.newSymbol("size", room.most, least);
  e.add(ReadSizeOp{symbol, room.limitedBy}, {number});
  return symbol;
}

Dim readSize(NodeImport &n, Value *number, Dim most, int64_t least) {
  const Dim estimate = estimateOf(n, number);
  if (Estimator::isExact(estimate) &&
      (!dependsOnData(n, estimate) ||
       (estimate.least() >= least && estimate.most() <= most.most())))
    return estimate;
  n.scope().resolver().expectDataSizes(number);
  // The symbol of an axis that is always empty has room for one element.
  return minDim(readWithin(n, number, estimate, least, {std::min(estimate.most(), most.most())}),
                most.most());
}

std::optional<int64_t> declaredSize(const NodeImport &n, int64_t axis, size_t output) {
  const ModelPort *port = declaredOutput(n, output);
  if (!port || axis < 0 || axis >= int64_t(port->shape->size()) || (*port->shape)[axis].size < 0)
    return {};
  return (*port->shape)[axis].size;
}

bool isWasteful(double room, Dim count) {
  return room > std::max(kAffordableElements / 4, 16 * double(count.most()));
}

std::optional<Room> findRoom(NodeImport &n, Dim estimate, const LengthRole &role) {
  const Session &session = n.scope().session();
  const int64_t derived = std::min(estimate.most(), role.most);
  const auto limited = [&](int64_t size, StringRef cause, bool isGuessed = false) {
    const int64_t most = std::max(size / role.unit, role.allowed);
    return most < derived ? Room{most, cause.str(), isGuessed} : Room{derived};
  };
  const std::optional<int64_t> declared = declaredSize(n, role.axis, role.output);
  std::optional<Room> room;
  if (const int64_t given = session.options.maxDataDim)
    room = limited(std::max(given, declared.value_or(0)), "--max-data-dim");
  else if (estimate.most() <= kMostDerivedSize)
    room = {derived};

  // Models are often edited without their outputs, so a declared size is the last to be believed.
  constexpr char kDeclared[] = "the shape that the model declares for an output";
  constexpr char kRemedy[] = "; --max-data-dim raises it";
  if (declared) {
    const auto rank = double(declaredOutput(n, role.output)->shape->size());
    if (!room || std::pow(double(room->most) * double(role.unit), rank) > kAffordableElements)
      return limited(*declared, text(kDeclared, room ? "" : kRemedy));
  }
  if (const std::optional<int64_t> largest = largestDeclaredSize(session.model.graph);
      largest && !room)
    return limited(*largest, text(kDeclared, kRemedy), true);
  return room;
}

Dim readLength(NodeImport &n, Value *number, LengthRole role) {
  const Dim estimate = estimateOf(n, number);
  if (Estimator::isExact(estimate) &&
      (!dependsOnData(n, estimate) || estimate.least() >= role.least))
    return estimate;
  Resolver &resolver = n.scope().resolver();
  resolver.expectDataSizes(number);
  // What follows from other sizes has its bound from theirs.
  if (!resolver.dependsOnContents(number) && estimate.most() <= kMaxElements)
    return readWithin(n, number, estimate, role.least, {estimate.most()});
  const std::optional<Room> room = findRoom(n, estimate, role);
  if (!room)
    refuse(kUnbounded, resolver.adviseConstants(number));
  return readWithin(n, number, estimate, role.least, *room);
}

Dim lengthInput(NodeImport &n, size_t index, const LengthRole &role) {
  return n.isKnown(index) ? n.sizeInput(index)
                          : readLength(n, entryOf(n, n.scalarInput(index), 0), role);
}

Shape lengthsInput(NodeImport &n, size_t index, int64_t firstAxis, int64_t firstEntry) {
  Shape lengths = listInput(n, index);
  for (int64_t i = firstEntry; i < int64_t(lengths.size()) && !n.isKnown(index); ++i)
    lengths[i] = readLength(n, entryOf(n, n.input(index), i), {firstAxis + i - firstEntry});
  lengths.erase(lengths.begin(), lengths.begin() + std::min<size_t>(firstEntry, lengths.size()));
  return lengths;
}

void noteSource(Session &session, Dim symbol, Dim estimate, const Room &room) {
  session.sizeSources.push_back({symbol, estimate.symbols(), room.isGuessed});
}

void checkGuessedSizes(const Session &session, const Graph &graph, ArrayRef<Item> outputs) {
  // The symbols and the unknowns that the declared sizes are made of.
  Shape deciding;
  for (const auto &[port, item] : llvm::zip(session.model.graph.outputs, outputs))
    if (port.shape && item.kind == Item::Kind::Tensor)
      for (const auto &[dim, size] : llvm::zip(*port.shape, item.parts[0].value->shape()))
        if (dim.size >= 0)
          llvm::append_range(deciding, size.symbols());
  const auto decides = [&](Dim symbol) { return llvm::is_contained(deciding, symbol); };
  for (const SizeSource &source : llvm::reverse(session.sizeSources))
    if (decides(source.symbol))
      llvm::append_range(deciding, source.madeOf);
  Shape unfounded;
  for (const SizeSource &source : session.sizeSources)
    if (source.isGuessed && !decides(source.symbol) && llvm::none_of(source.madeOf, decides))
      unfounded.push_back(source.symbol);
  if (!unfounded.empty())
    refuseIfMentioned(graph, unfounded);
}

bool dependsOnData(const NodeImport &n, Dim size) {
  return llvm::any_of(size.symbols(), [&](Dim symbol) {
    return llvm::is_contained(n.scope().session().symbols(), symbol);
  });
}

Value *assumeAtLeast(NodeImport &n, Value *x, int64_t axis, int64_t least) {
  const Dim size = x->dim(axis);
  if (size.least() >= least || size.most() < least || !dependsOnData(n, size))
    return x;
  x = n.checked(x, n.atMost(least, n.sizeScalar(size)),
                text("axis ", axis, " of its input has fewer than ", least, " elements"));
  return n.assumeSize(x, axis, maxDim(size, least));
}

} // namespace dlac::importer
