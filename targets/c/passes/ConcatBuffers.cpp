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
    if (!concat || concat->axis != 1 || !llvm::all_of(node.inputs(), isImage) ||
        isShuffledConcat(node))
      continue;
    const Value *result = node.output();
    const Place own = commonPlace(node).value_or(Place{result, 0, result->size(1)});
    Place place = places_.try_emplace(result, own).first->second;
    for (const Value *part : node.inputs()) {
      place.channels = part->size(1);
      places_.try_emplace(part, place);
      place.offset += place.channels;
    }
  }
}

/// The place of all the parts together, if they already lie side by side.
std::optional<ConcatBuffers::Place> ConcatBuffers::commonPlace(const Node &concat) const {
  Place whole = places_.lookup(concat.input());
  whole.channels = 0;
  for (const Value *part : concat.inputs()) {
    if (places_.lookup(part) != Place{whole.buffer, whole.offset + whole.channels, part->size(1)})
      return std::nullopt;
    whole.channels += part->size(1);
  }
  return whole;
}

View ConcatBuffers::viewOf(Builder &builder, Place place) {
  Value *&latest = latest_[place.buffer];
  if (!latest)
    latest = builder.add(BufferOp{nhwcShape(place.buffer->shape())}, {});
  return {latest, place.offset, place.channels};
}

View ConcatBuffers::targetFor(Builder &builder, const Value *nchw) {
  const Place place = places_.lookup(nchw);
  return place.buffer ? viewOf(builder, place) : View{};
}

void ConcatBuffers::recordWrite(const Value *nchw, View written) {
  const Place place = places_.lookup(nchw);
  latest_[place.buffer] = written.nhwc;
  written_.insert(place);
}

View ConcatBuffers::join(Builder &builder, const Node &concat) {
  const Place whole = places_.lookup(concat.output());
  Place place = whole;
  for (Value *part : concat.inputs()) {
    place.channels = part->size(1);
    if (written_.insert(place).second) {
      const View source = toNhwc(builder, part);
      const View copy = addChannelMap(builder, source, nullptr, {.target = viewOf(builder, place)});
      latest_[place.buffer] = copy.nhwc;
    }
    place.offset += place.channels;
  }
  written_.insert(whole);
  return viewOf(builder, whole);
}

} // namespace dlac::tuned
