#include "targets/c/passes/ConcatBuffers.h"

#include "ir/ops/Movement.h"
#include "targets/c/passes/Chains.h"

namespace dlac::tuned {

bool isShuffledConcat(const Node &node) {
  return node.inputs().size() == 2 && node.input(0)->type() == node.input(1)->type() &&
         groupsOfShuffleAfter(node.output()) == 2;
}

ConcatBuffers::ConcatBuffers(const Graph &graph) {
  // From the last to the first, so that an outer or longer concatenation decides.
  for (const Node &node : llvm::reverse(graph.nodes())) {
    const auto *concat = node.as<ConcatOp>();
    if (!concat || concat->axis != 1 || !llvm::all_of(node.inputs(), suitsNhwc) ||
        isShuffledConcat(node))
      continue;
    const Value *result = node.output();
    const Slot own = commonSlot(node).value_or(Slot{result, 0, result->size(1)});
    Slot slot = slots_.try_emplace(result, own).first->second;
    for (const Value *part : node.inputs()) {
      slot.channels = part->size(1);
      slots_.try_emplace(part, slot);
      slot.offset += slot.channels;
    }
  }
}

/// The slot of all the parts together, if they already lie side by side.
std::optional<ConcatBuffers::Slot> ConcatBuffers::commonSlot(const Node &concat) const {
  Slot whole = slots_.lookup(concat.input());
  whole.channels = 0;
  for (const Value *part : concat.inputs()) {
    if (slots_.lookup(part) != Slot{whole.buffer, whole.offset + whole.channels, part->size(1)})
      return std::nullopt;
    whole.channels += part->size(1);
  }
  return whole;
}

View ConcatBuffers::viewOf(Builder &builder, Slot slot) {
  Value *&latest = latest_[slot.buffer];
  if (!latest)
    latest = builder.add(BufferOp{nhwcShape(slot.buffer->shape())}, {});
  return {latest, slot.offset, slot.channels};
}

View ConcatBuffers::targetFor(Builder &builder, const Value *nchw) {
  const Slot slot = slots_.lookup(nchw);
  return slot.buffer ? viewOf(builder, slot) : View{};
}

void ConcatBuffers::recordWrite(const Value *nchw, View written) {
  const Slot slot = slots_.lookup(nchw);
  latest_[slot.buffer] = written.nhwc;
  written_.insert(slot);
}

View ConcatBuffers::join(Builder &builder, const Node &concat) {
  const Slot whole = slots_.lookup(concat.output());
  Slot slot = whole;
  for (Value *part : concat.inputs()) {
    slot.channels = part->size(1);
    if (written_.insert(slot).second) {
      const View source = toNhwc(builder, part);
      const View copy = addChannelMap(builder, source, nullptr, {.target = viewOf(builder, slot)});
      latest_[slot.buffer] = copy.nhwc;
    }
    slot.offset += slot.channels;
  }
  written_.insert(whole);
  return viewOf(builder, whole);
}

} // namespace dlac::tuned
