// Copies a file, with other shapes for some tensors of its first subgraph.
#pragma once

#include "frontend/tflite/format/Model.h"

#include <map>

namespace dlac::importer::tflite {

struct StoredShape {
  Ints sizes;
  /// The same, with -1 for a size that is open.
  Ints signature;

  bool operator==(const StoredShape &) const = default;
};

/// `shapes` is by the index of a tensor that is no constant.
void writeWithShapes(const SourceFile &file, const Model &model,
                     const std::map<int64_t, StoredShape> &shapes, llvm::raw_ostream &os);

} // namespace dlac::importer::tflite
