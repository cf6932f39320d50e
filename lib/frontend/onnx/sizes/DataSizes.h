// Makes sizes of numbers that only the run knows. Each becomes a bounded symbol, which a
// ReadSizeOp binds. A number that import can tell needs no node, and gives its own Dim.
#pragma once

#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// The largest size that memory is planned for.
struct Room {
  int64_t most = 0;
  /// As in ReadSizeOp.
  std::string limitedBy;
  /// It is taken from an output that other nodes make, and checkGuessedSizes() must agree.
  bool isGuessed = false;
};

/// What a length is to the node that computes it.
struct LengthRole {
  /// The axis of a result that has this length, or -1.
  int64_t axis = -1;
  size_t output = 0;
  /// That axis has so many elements for each unit of the length.
  int64_t unit = 1;
  /// A length that must pass whatever the limit is, such as the operand's own.
  int64_t allowed = 0;
  /// No length outside these can be right.
  int64_t least = 0, most = kMaxElements;
};

/// Adds the node that reads an i64 scalar.
Dim addSizeRead(Emitter &e, Session &session, Value *number, int64_t least, const Room &room);

/// An i64 scalar that the operator itself keeps within `least` and `most`.
Dim readSize(NodeImport &n, Value *number, Dim most, int64_t least = 0);
/// An i64 scalar that nothing keeps small.
Dim readLength(NodeImport &n, Value *number, LengthRole role = {});
Dim lengthInput(NodeImport &n, size_t index, const LengthRole &role);
/// The entries of an input from `firstEntry` on: the lengths of the result from `firstAxis` on.
Shape lengthsInput(NodeImport &n, size_t index, int64_t firstAxis = 0, int64_t firstEntry = 0);

/// An entry of a list, as an i64 scalar.
Value *entryOf(Emitter &e, Value *list, int64_t position);
/// The estimate of an integer scalar.
Dim estimateOf(NodeImport &n, Value *number);
/// The entries of an input, which are estimates unless it is known.
Shape listInput(NodeImport &n, size_t index);

/// The room for a length: what the graph shows, --max-data-dim, or what the model declares.
std::optional<Room> findRoom(NodeImport &n, Dim estimate, const LengthRole &role);
/// Notes what a new symbol was made of, for checkGuessedSizes().
void noteSource(Session &session, Dim symbol, Dim estimate, const Room &room);
/// Refuses a guessed size on which no declared size of an output depends.
void checkGuessedSizes(const Session &session, const Graph &graph, ArrayRef<Item> outputs);

/// The size that the model declares for an axis of a node's result, if that is a model's output.
std::optional<int64_t> declaredSize(const NodeImport &n, int64_t axis, size_t output = 0);
/// Whether memory for `room` elements is out of proportion to a tensor of `count`.
bool isWasteful(double room, Dim count);

/// Whether the size mentions one that a node finds at run time.
bool dependsOnData(const NodeImport &n, Dim size);
/// If the data decides an axis, makes the run fail where it has fewer than `least` elements.
Value *assumeAtLeast(NodeImport &n, Value *x, int64_t axis, int64_t least);

} // namespace dlac::importer
