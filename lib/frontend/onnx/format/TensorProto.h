// Decodes ONNX's TensorProto and SparseTensorProto.
#pragma once

#include "frontend/common/SourceFile.h"

namespace dlac::importer {

/// A tensor that has not been read yet. Its message is a part of the file's bytes.
struct StoredTensor {
  StringRef message;
  bool isSparse = false;

  StringRef name() const;
  bool isExternal() const;
  /// A sparse tensor is made dense.
  Tensor read(const SourceFile &file) const;
};

std::string toTensorProto(const Tensor &tensor, StringRef name);

} // namespace dlac::importer
