// A sparse tensor is a tree with a level for each axis, and then one for each axis of a block. A
// dense level has every index below each node, and a compressed one lists them.
#include "frontend/tflite/format/Sparsity.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::tflite {
namespace {

/// Pruning leaves far more than this share of the weights, and a damaged shape far less.
constexpr int64_t kMostSparseRatio = 1 << 12;

struct Level {
  int64_t size = 0, strideElements = 0;
  bool isCompressed = false;
  Ints segments, indices;
};

Ints indicesOf(schema::Indices kind, const void *table) {
  if (table && kind == schema::Indices_Indices32)
    return integersOf(static_cast<const schema::Indices32 *>(table)->values());
  if (table && kind == schema::Indices_Indices16)
    return integersOf(static_cast<const schema::Indices16 *>(table)->values());
  if (table && kind == schema::Indices_Indices8)
    return integersOf(static_cast<const schema::Indices8 *>(table)->values());
  return {};
}

void expectSparse(bool holds, StringRef what) {
  if (!holds)
    refuse("its sparse form is damaged: ", what, "; download or convert the model again");
}

std::vector<Level> levelsOf(const Ints &sizes, const schema::Sparsity &sparsity) {
  const Ints order = integersOf(sparsity.order()), blocked = integersOf(sparsity.blocked_axes());
  const size_t rank = sizes.size(), count = rank + blocked.size();
  expectSparse(blocked.size() <= rank && order.size() == count && sparsity.levels() &&
                   sparsity.levels()->size() == count,
               "it has not one level for each axis");
  const auto levelOf = [&](size_t axis) {
    const int64_t *found = llvm::find(order, int64_t(axis));
    expectSparse(found != order.end(), "its order leaves an axis out");
    return uint32_t(found - order.begin());
  };
  const Ints strides = rowMajorStrides(sizes);
  std::vector<Level> levels(count);
  for (size_t axis = 0; axis < rank; ++axis)
    levels[levelOf(axis)] = {sizes[axis], strides[axis]};
  for (size_t i = 0; i < blocked.size(); ++i) {
    expectSparse(blocked[i] >= 0 && size_t(blocked[i]) < rank, "its blocks lie along no axis");
    Level &outer = levels[levelOf(blocked[i])];
    const int64_t size = sparsity.levels()->Get(levelOf(rank + i))->size();
    expectSparse(size > 0 && outer.size % size == 0, "its blocks do not divide their axis");
    levels[levelOf(rank + i)] = {size, outer.strideElements};
    outer = {outer.size / size, outer.strideElements * size};
  }
  for (auto [level, stored] : llvm::zip(levels, *sparsity.levels())) {
    level.isCompressed = stored->is_compressed();
    level.segments = indicesOf(stored->segments_type(), stored->segments());
    level.indices = indicesOf(stored->indices_type(), stored->indices());
  }
  return levels;
}

/// Where each child of the nodes at `offsets` starts in the dense tensor.
Ints childrenOf(const Ints &offsets, const Level &level) {
  Ints children;
  if (level.isCompressed)
    expectSparse(level.segments.size() == offsets.size() + 1 && level.segments[0] == 0 &&
                     llvm::is_sorted(level.segments) &&
                     level.segments.back() <= int64_t(level.indices.size()),
                 "its segments do not cover its indices");
  for (size_t node = 0; node < offsets.size(); ++node) {
    const int64_t first = level.isCompressed ? level.segments[node] : 0;
    const int64_t end = level.isCompressed ? level.segments[node + 1] : level.size;
    expectSparse(end - first <= level.size, "it has more indices than their axis");
    for (int64_t i = first; i < end; ++i) {
      const int64_t index = level.isCompressed ? level.indices[i] : i;
      expectSparse(index >= 0 && index < level.size, "an index lies outside its axis");
      children.push_back(offsets[node] + index * level.strideElements);
    }
  }
  return children;
}

} // namespace

Tensor densified(const TensorType &type, const schema::Sparsity &sparsity, StringRef stored) {
  const size_t width = elementBytes(type.element);
  if (isPacked(type.element) || type.element == ElementType::Bool)
    refuse("sparse tensors of ", type.element,
           " are not supported; convert the model without pruning");
  expectSparse(type.mostBytes() > 0 &&
                   type.mostBytes() <= kMostSparseRatio * int64_t(stored.size()),
               "its shape does not suit its few elements");
  Ints offsets{0};
  for (const Level &level : levelsOf(type.sizes(), sparsity))
    offsets = childrenOf(offsets, level);
  expectSparse(offsets.size() * width <= stored.size(), "it has more indices than elements");
  Tensor dense(type);
  for (size_t i = 0; i < offsets.size(); ++i)
    llvm::copy(stored.substr(i * width, width), dense.mutableBytes().begin() + offsets[i] * width);
  return dense;
}

} // namespace dlac::importer::tflite
