// What a Loop carries from trip to trip, where that may change in size.
#pragma once

#include "frontend/onnx/graph/Body.h"

namespace dlac::importer {

/// A LoopOp's carried values keep their types. So a tensor that grows travels as a flat buffer of
/// its largest size, followed by its sizes, and a sequence that grows becomes a stack.
class LoopState {
public:
  LoopState(NodeImport &loop, Item initial) : loop_(loop), initial_(std::move(initial)) {}

  /// The LoopOp's operands.
  SmallVector<Value *> start() const { return pack(loop_, initial_); }
  /// The item for the values that stand first in `values`, which it takes from there.
  Item unpack(Emitter &e, ArrayRef<Value *> &values) const;

  /// Makes room for what a trip gave, and says whether the body must then be imported again.
  bool adapt(Body &body, const Item &given, Item &result, std::optional<int64_t> mostTrips);
  SmallVector<Value *> pack(Emitter &e, const Item &item) const;

private:
  bool adaptForm(Body &body, Item &result);
  bool adaptAxis(int64_t axis, Dim given, Dim result, std::optional<int64_t> mostTrips);
  /// Of a part, with those sizes along the axes that vary.
  Shape shapeWith(const TypedValue &part, ArrayRef<Dim> sizes) const;

  NodeImport &loop_;
  Item initial_;
  /// The axes that vary, and the room along each.
  Ints axes_;
  Shape room_;
};

} // namespace dlac::importer
