#include "frontend/caffe/graph/LayerImport.h"

namespace dlac::importer::caffe {

LayerImport::LayerImport(Graph &graph, const Layer &layer, const LayerRule &rule,
                         ArrayRef<Value *> bottoms, const Weights &weights, size_t position)
    : Emitter(graph, {rule.type.str(), layer.name}),
      Fields(rule.settings.empty() ? layer.fields : layer.fields.child(rule.settings)),
      layer_(layer), bottoms_(bottoms.begin(), bottoms.end()), weights_(weights),
      position_(position) {
  if (bottoms.size() < rule.leastBottoms)
    refuse("it has ", bottoms.size(), " bottom(s), but needs ", rule.leastBottoms);
  if (bottoms.size() > rule.mostBottoms)
    refuse("it has ", bottoms.size(), " bottom(s), but takes at most ", rule.mostBottoms);
}

Value *LayerImport::image(size_t index) const {
  expectRank(bottom(index), "its bottom " + quoted(layer_.bottoms[index]), 4);
  return bottom(index);
}

bool LayerImport::trains() const {
  return layer_.fields.has("phase") && layer_.fields.word("phase") == "TRAIN";
}

int64_t LayerImport::axis(StringRef field) const {
  return normalizeAxis(integer(field), bottom()->rank());
}

int64_t LayerImport::positive(StringRef field) const {
  if (integer(field) < 1)
    refuse("it needs a '", field, "' of at least 1");
  return integer(field);
}

Tensor LayerImport::takeBlob(ArrayRef<Dim> shape, StringRef filler) {
  // Only a bias is meant to be the zeros of a filler that the file leaves out.
  const bool fills = !filler.empty() && (has(filler) || filler == "bias_filler");
  return weights_.read(layer_, takenBlobCount_++, toInts(shape),
                       fills ? std::optional(child(filler)) : std::nullopt);
}

Value *LayerImport::withShape(Value *x, ArrayRef<Dim> shape, StringRef role) {
  for (int64_t axis = 0; axis < x->rank() && x->rank() == int64_t(shape.size()); ++axis)
    x = assumeSize(x, axis, shape[axis]);
  if (ArrayRef<Dim>(x->shape()) != shape)
    refuse(role, " is ", x->type(), ", but needs the shape [", joined(shape, ","), "]");
  return x;
}

Dim LayerImport::newSymbol(StringRef stem, Dim most) const {
  return Dim::symbol(text(stem, "_", position_), 0, std::max<int64_t>(most.most(), 1));
}

} // namespace dlac::importer::caffe
