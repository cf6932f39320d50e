#include "frontend/caffe/graph/Weights.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::importer::caffe {
namespace {

/// A filler is for small things such as an interpolation's kernel.
constexpr int64_t kMostFilledElements = 1 << 26;

/// Old files have leading axes of size 1, and some forks store a vector as [1, C, 1, 1].
bool isSameShape(ArrayRef<int64_t> stored, ArrayRef<int64_t> wanted) {
  const auto isOne = [](int64_t size) { return size == 1; };
  if (wanted.size() == 1 && llvm::is_contained(stored, wanted[0]))
    return product(stored) == wanted[0];
  return stored.drop_while(isOne) == wanted.drop_while(isOne);
}

Tensor bilinearKernels(const Ints &sizes) {
  if (sizes.size() != 4 || sizes[2] != sizes[3])
    refuse("the bilinear filler needs a square kernel");
  const int64_t side = sizes[3];
  const auto tap = [&](int64_t index) {
    return 1 - std::abs(double(index) - double(side - 1) / 2) / std::ceil(double(side) / 2);
  };
  Tensor kernel(ElementType::F32, {1, 1, side, side});
  for (int64_t index = 0; index < side * side; ++index)
    kernel.setNumber(index, tap(index / side) * tap(index % side));
  return kernel.broadcast(sizes);
}

/// No tensor if the filler is random.
Tensor filledBy(Fields filler, const Ints &sizes) {
  if (product(sizes) > kMostFilledElements)
    return {};
  if (filler.word("type") == "constant")
    return Tensor::filled({ElementType::F32, toShape(sizes)}, filler.number("value"));
  return filler.word("type") == "bilinear" ? bilinearKernels(sizes) : Tensor();
}

} // namespace

Weights::Weights(const Net &net, StringRef path) {
  llvm::StringMap<const Layer *> owners;
  for (const Layer &layer : net.layers) {
    if (!layer.params.empty())
      owners[layer.name] = &layer;
    if (!layer.fields.has("blobs"))
      continue;
    StoredLayer &stored = layers_.emplace_back(StoredLayer{layer.name});
    for (const Fields &blob : layer.fields.children("blobs"))
      stored.blobs.push_back(withContext(text(layer.describe(), ": blob ", stored.blobs.size()),
                                         [&] { return readBlob(blob); }));
  }
  if (!path.empty()) {
    file_.emplace(path);
    llvm::append_range(layers_, withContext(path, [&] { return readCaffemodel(*file_); }));
  }
  // Caffe copies the layers in the file's order, so of those that share a blob the last one counts.
  for (const StoredLayer &stored : layers_) {
    if (stored.blobs.empty())
      continue;
    byName_[stored.name] = &stored;
    if (const Layer *owner = owners.lookup(stored.name))
      for (const auto &[param, blob] : llvm::zip(owner->params, stored.blobs))
        if (!param.name.empty())
          shared_[param.name] = &blob;
  }
}

ArrayRef<StoredBlob> Weights::storedFor(const Layer &layer) const {
  const StoredLayer *stored = byName_.lookup(layer.name);
  return stored ? ArrayRef(stored->blobs) : ArrayRef<StoredBlob>();
}

const StoredBlob *Weights::find(const Layer &layer, size_t index) const {
  if (index < layer.params.size() && shared_.count(layer.params[index].name))
    return shared_.lookup(layer.params[index].name);
  const ArrayRef<StoredBlob> own = storedFor(layer);
  if (!own.empty() && index >= own.size())
    refuse("it needs more than the ", own.size(), " blob(s) that are stored for it");
  return own.empty() ? nullptr : &own[index];
}

void Weights::refuseMissing() const {
  if (!file_)
    refuse("it needs weights, and no .caffemodel lies beside the prototxt; give one with "
           "--caffemodel");
  refuse(quoted(file_->path()), " has no weights for it; that caffemodel is truncated, or belongs "
                                "to another network");
}

Tensor Weights::read(const Layer &layer, size_t index, const Ints &sizes,
                     std::optional<Fields> filler) const {
  checkLimits({ElementType::F32, toShape(sizes)});
  const ParamSpec param = index < layer.params.size() ? layer.params[index] : ParamSpec();
  if (const StoredBlob *blob = find(layer, index)) {
    if (param.isPermissive ? product(blob->sizes) != product(sizes)
                           : !isSameShape(blob->sizes, sizes))
      refuse("it needs blob ", index, " as [", joined(sizes, ","), "], but the stored one is [",
             joined(blob->sizes, ","), "]; the weights belong to another network or input size");
    return blob->read().reshaped(sizes);
  }
  const Tensor filled = param.isFrozen && filler ? filledBy(*filler, sizes) : Tensor();
  if (!filled)
    refuseMissing();
  return filled;
}

} // namespace dlac::importer::caffe
