// Layers that only move elements, or give constant ones.
#include "frontend/caffe/graph/DataLayers.h"
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Selection.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::caffe {
namespace {

int64_t axisOrOldName(const LayerImport &n, StringRef oldName) {
  if (n.has(oldName) && n.has("axis"))
    refuse("it has both 'axis' and '", oldName, "'; keep one");
  return n.axis(n.has(oldName) ? oldName : "axis");
}

Tops concatenate(LayerImport &n) {
  return n.join(n.bottoms(), axisOrOldName(n, "concat_dim"));
}

Tops sliceIntoTops(LayerImport &n) {
  const int64_t axis = axisOrOldName(n, "slice_dim");
  const auto count = int64_t(n.topCount());
  const Dim whole = n.bottom()->dim(axis);
  Shape ends = toShape(n.integers("slice_point")), sizes;
  if (ends.empty())
    return ArrayRef<Value *>(n.split(n.bottom(), axis, Shape(count, floorDiv(whole, count))));
  expectLength("its slice_point", ends.size(), count - 1);
  ends.push_back(whole);
  Dim start = 0;
  for (const Dim end : ends) {
    if (sizes.emplace_back(end - start).least() < 1)
      refuse("its slice points must rise, and lie inside axis ", axis, " of ", n.bottom()->type());
    start = end;
  }
  return ArrayRef<Value *>(n.split(n.bottom(), axis, sizes));
}

Tops copyToTops(LayerImport &n) {
  return ArrayRef<Value *>(SmallVector<Value *>(n.topCount(), n.bottom()));
}

Tops flattenAxes(LayerImport &n) {
  if (n.axis("end_axis") < n.axis())
    refuse("its end_axis lies before its axis");
  return n.mergeAxes(n.bottom(), n.axis(), n.axis("end_axis") + 1);
}

/// The size that -1 stands for. Equal factors cancel first, so that it is exact for symbolic ones.
Dim remainingSize(Shape whole, const Shape &known) {
  Dim divisor = 1;
  for (const Dim size : known) {
    if (Dim *same = llvm::find(whole, size); same != whole.end())
      *same = 1;
    else
      divisor = divisor * size;
  }
  return floorDiv(product(whole), divisor);
}

Tops reshapeAxes(LayerImport &n) {
  const Shape &old = n.bottom()->shape();
  const int64_t rank = n.bottom()->rank(), first = normalizeAxis(n.integer("axis"), rank + 1);
  const int64_t count = n.integer("num_axes"), end = count == -1 ? rank : first + count;
  if (end < first || end > rank)
    refuse("its num_axes of ", count, " does not fit ", n.bottom()->type());
  Shape shape(old.begin(), old.begin() + first);
  std::optional<size_t> open;
  for (const int64_t size : n.child("shape").integers("dim")) {
    if (size < -1 || (size == -1 && open) || (size == 0 && shape.size() >= old.size()))
      refuse("the dim ", size, " has no meaning for axis ", shape.size(), " of ",
             n.bottom()->type());
    open = size == -1 ? shape.size() : open;
    shape.push_back(size == 0 ? old[shape.size()] : Dim(std::abs(size)));
  }
  shape.append(old.begin() + end, old.end());
  if (open)
    shape[*open] = remainingSize(old, shape);
  return n.reshape(n.bottom(), shape);
}

/// The axes that its order leaves out follow the others.
Tops permute(LayerImport &n) {
  Ints order = normalizeAxes(n.integers("order"), n.bottom()->rank());
  for (int64_t axis = 0; axis < n.bottom()->rank(); ++axis)
    if (!llvm::is_contained(order, axis))
      order.push_back(axis);
  return n.transpose(n.bottom(), order);
}

Tops shuffleChannels(LayerImport &n) {
  expectRank(n.bottom(), "its bottom", 2, kMaxRank);
  const int64_t groups = n.positive("group"), channels = n.bottom()->size(1);
  if (channels % groups != 0)
    refuse("its ", groups, " groups do not divide its ", channels, " channels");
  return n.mergeAxes(n.moveAxis(n.splitAxis(n.bottom(), 1, {groups, channels / groups}), 1, 2), 1,
                     3);
}

Tops crop(LayerImport &n) {
  Value *x = n.bottom(), *model = n.bottom(1);
  expectRank(model, "its second bottom", x->rank(), kMaxRank);
  const Ints offsets = n.integers("offset");
  for (int64_t first = n.axis(), axis = first; axis < x->rank(); ++axis) {
    const int64_t offset =
        offsets.empty() ? 0 : entryFor(offsets, axis - first, x->rank() - first, "offset");
    if ((x->dim(axis) - offset - model->dim(axis)).most() < 0)
      refuse("from offset ", offset, " on, axis ", axis, " of ", n.bottom()->type(),
             " is shorter than that of ", model->type());
    x = n.slice(x, axis, offset, model->dim(axis));
  }
  return x;
}

Tops tile(LayerImport &n) {
  const int64_t axis = n.axis();
  return n.mergeAxes(n.repeatEach(n.unsqueeze(n.bottom(), axis), axis, n.positive("tiles")), axis,
                     axis + 2);
}

Tops reindexBatch(LayerImport &n) {
  expectRank(n.bottom(1), "its second bottom", 1);
  return n.gather(n.bottom(), n.cast(n.bottom(1), ElementType::I64));
}

/// Keeps the items of each bottom for which the last bottom is not 0.
Tops filterItems(LayerImport &n) {
  Value *selector = n.flatten(n.bottoms().back());
  Value *isKept = n.unary(UnaryFn::Not, n.equal(selector, 0));
  Value *kept = n.add(NonZeroOp{n.newSymbol("items", selector->dim(0))}, {isKept});
  Tops tops;
  for (Value *x : n.bottoms().drop_back()) {
    expectRank(x, "a bottom", 1, kMaxRank);
    n.withShape(selector, x->dim(0), "its selector");
    tops.push_back(n.gather(x, kept));
  }
  return tops;
}

Tops parameter(LayerImport &n) {
  return n.learned(toShape(n.child("shape").integers("dim")));
}

/// Random DummyData is an input, and does not come here.
Tops constantData(LayerImport &n) {
  const std::vector<Fields> fillers = n.children("data_filler");
  Tops tops;
  for (size_t top = 0; top < n.topCount(); ++top) {
    const TensorType type{ElementType::F32, toShape(dummyShape(n.layer(), top))};
    checkLimits(type);
    if (type.elementCount() == 0)
      refuse("its top ", type, " has no elements");
    tops.push_back(n.filled(
        type,
        fillers.empty() ? 0 : entryFor(fillers, top, n.topCount(), "data_filler").number("value")));
  }
  return tops;
}

constexpr LayerRule kMovementLayers[] = {
    {"BatchReindex", "", "gather", reindexBatch, 2, 2},
    {"Concat", "concat_param", "concat", concatenate, 1, kAnyCount},
    {"Crop", "crop_param", "slice", crop, 2, 2},
    {"DummyData", "dummy_data_param", "", constantData, 0, 0},
    {"Filter", "", "non_zero gather", filterItems, 2, kAnyCount},
    {"Flatten", "flatten_param", "", flattenAxes},
    {"Parameter", "parameter_param", "", parameter, 0, 0},
    {"Permute", "permute_param", "transpose", permute},
    {"Reshape", "reshape_param", "", reshapeAxes},
    {"ShuffleChannel", "shuffle_channel_param", "transpose", shuffleChannels},
    {"Slice", "slice_param", "slice", sliceIntoTops},
    {"Split", "", "", copyToTops},
    {"Tile", "tile_param", "expand", tile},
};

} // namespace

ArrayRef<LayerRule> movementLayers() {
  return kMovementLayers;
}

} // namespace dlac::importer::caffe
