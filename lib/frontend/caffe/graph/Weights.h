// Gives each layer its learned blobs, as Caffe does when it loads a caffemodel.
#pragma once

#include "frontend/caffe/format/Caffemodel.h"
#include "frontend/caffe/graph/Net.h"

#include <llvm/ADT/StringMap.h>

namespace dlac::importer::caffe {

class Weights {
public:
  /// Without a path, only the prototxt gives blobs.
  Weights(const Net &net, StringRef path);
  Weights(const Weights &) = delete;

  /// The layer's own, by its name.
  ArrayRef<StoredBlob> storedFor(const Layer &layer) const;
  ArrayRef<StoredLayer> storedLayers() const { return layers_; }

  /// Refuses a blob that is missing or has another shape. One that training never changes may come
  /// from its filler.
  Tensor read(const Layer &layer, size_t index, const Ints &sizes,
              std::optional<Fields> filler) const;

private:
  const StoredBlob *find(const Layer &layer, size_t index) const;
  [[noreturn]] void refuseMissing() const;

  std::optional<SourceFile> file_;
  std::vector<StoredLayer> layers_;
  llvm::StringMap<const StoredLayer *> byName_;
  /// By the name of the param.
  llvm::StringMap<const StoredBlob *> shared_;
};

} // namespace dlac::importer::caffe
