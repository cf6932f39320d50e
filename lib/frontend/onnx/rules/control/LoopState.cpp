#include "frontend/onnx/rules/control/LoopState.h"

#include "frontend/onnx/sizes/DataSizes.h"
#include "frontend/onnx/sizes/Stacks.h"
#include "ir/ops/Movement.h"

namespace dlac::importer {
namespace {

constexpr int64_t kMostGrownSize = 1 << 24;

bool haveSameTypes(const Item &a, const Item &b) {
  const auto isSame = [](const TypedValue &x, const TypedValue &y) {
    return x.value->type() == y.value->type();
  };
  return a.kind == b.kind && a.raggedAxes == b.raggedAxes &&
         std::equal(a.parts.begin(), a.parts.end(), b.parts.begin(), b.parts.end(), isSame);
}

} // namespace

Shape LoopState::shapeWith(const TypedValue &part, ArrayRef<Dim> sizes) const {
  Shape shape = part.value->shape();
  for (const auto &[axis, size] : llvm::zip(axes_, sizes))
    shape[axis] = size;
  return shape;
}

SmallVector<Value *> LoopState::pack(Emitter &e, const Item &item) const {
  SmallVector<Value *> values = valuesOf(item);
  if (axes_.empty())
    return values;
  Session &session = loop_.scope().session();
  Shape sizes;
  for (const auto &[axis, room] : llvm::zip(axes_, room_)) {
    const Dim size = values[0]->dim(axis);
    const bool isGiven = room == session.options.maxDataDim;
    sizes.push_back(size.most() <= room.value()
                        ? size
                        : addSizeRead(e, session, e.sizeScalar(size), 0,
                                      {room.value(), isGiven ? "--max-data-dim" : "its trips"}));
  }
  for (auto [value, part] : llvm::zip(values, initial_.parts)) {
    const Dim count = product(shapeWith(part, sizes));
    value =
        e.add(PadOp{{0}, {product(shapeWith(part, room_)) - count}}, {e.reshape(value, {count})});
  }
  for (const Dim size : sizes)
    values.push_back(e.sizeScalar(size));
  return values;
}

Item LoopState::unpack(Emitter &e, ArrayRef<Value *> &values) const {
  Item item = withValues(initial_, values)[0];
  values = values.drop_front(item.parts.size());
  Shape sizes;
  for (const Dim room : room_) {
    sizes.push_back(addSizeRead(e, loop_.scope().session(), values.front(), 0, {room.value()}));
    values = values.drop_front();
  }
  for (size_t i = 0; i < item.parts.size() && !axes_.empty(); ++i) {
    const Shape shape = shapeWith(initial_.parts[i], sizes);
    item.parts[i].value = e.reshape(e.slice(item.parts[i].value, 0, 0, product(shape)), shape);
  }
  return item;
}

bool LoopState::adaptForm(Body &body, Item &result) {
  const std::optional<StackForm> form =
      commonForm({initial_, result}, [&](Dim size) { return body.isLocal(size); });
  if (!form)
    refuse("an optional that it carries holds an empty sequence on some trips only");
  result = toStack(body.emitter(), result, *form);
  if (initial_.kind == Item::Kind::Stack && commonForm(initial_) == form &&
      (initial_.mayBeAbsent || !result.mayBeAbsent))
    return false;
  initial_ = toStack(loop_, initial_, *form);
  initial_.mayBeAbsent |= result.mayBeAbsent;
  return true;
}

bool LoopState::adaptAxis(int64_t axis, Dim given, Dim result, std::optional<int64_t> mostTrips) {
  const auto *known = llvm::find(axes_, axis);
  if (known == axes_.end()) {
    if (given == result)
      return false;
    axes_.push_back(axis);
    room_.push_back(std::max({given.most(), result.most(), int64_t(1)}));
    return true;
  }
  // A size that still grows from its largest value grows on each trip.
  Dim &room = room_[known - axes_.begin()];
  const int64_t growth = result.most() - room.value();
  if (growth <= 0)
    return false;
  const int64_t first = initial_.parts[0].value->dim(axis).most();
  const int64_t limit = loop_.scope().session().options.maxDataDim;
  double needed = mostTrips ? double(first) + double(*mostTrips) * double(growth) : INFINITY;
  if (limit > 0)
    needed = std::min(needed, double(limit));
  else if (needed > kMostGrownSize)
    refuse("what it carries grows from trip to trip, and nothing in the model bounds its size; "
           "add --max-data-dim SIZE");
  if (needed <= double(room.value()))
    return false;
  room = int64_t(needed);
  return true;
}

bool LoopState::adapt(Body &body, const Item &given, Item &result,
                      std::optional<int64_t> mostTrips) {
  if (haveSameTypes(given, result) && given.mayBeAbsent == result.mayBeAbsent)
    return false;
  if (mayBeStacked(given) != mayBeStacked(result))
    refuse("a value that it carries is a tensor on some trips only");
  if (body.scope().resolver().dataSizes() == DataSizes::Refused)
    refuse("a value that it carries changes in size from trip to trip");
  if (mayBeStacked(given))
    return adaptForm(body, result) ||
           adaptAxis(0, stackLength(given), stackLength(result), mostTrips);
  const TensorType &from = given.tensor().value->type(), &to = result.tensor().value->type();
  if (from.element != to.element || from.rank() != to.rank())
    refuse("a carried value changes from ", from, " to ", to);
  bool hasChanged = false;
  for (int64_t axis = 0; axis < from.rank(); ++axis)
    hasChanged |= adaptAxis(axis, from.shape[axis], to.shape[axis], mostTrips);
  return hasChanged;
}

} // namespace dlac::importer
