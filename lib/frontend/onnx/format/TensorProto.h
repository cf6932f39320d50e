// Decodes ONNX's TensorProto and SparseTensorProto.
#pragma once

#include "frontend/common/SourceFile.h"

namespace dlac::importer {

struct StringTensor {
  Ints sizes;
  std::vector<std::string> strings;
};

/// A tensor that has not been read yet. Its message is a part of the file's bytes.
struct StoredTensor {
  StringRef message;
  bool isSparse = false;
  /// Set where the message is not protobuf.
  Tensor (*decode)(StringRef message, const SourceFile &file) = nullptr;
  std::optional<StringTensor> (*decodeStrings)(StringRef message) = nullptr;

  StringRef name() const;
  bool isExternal() const;
  /// A sparse tensor is made dense.
  Tensor read(const SourceFile &file) const;
  /// Nothing if it holds numbers.
  std::optional<StringTensor> strings() const;
};

/// The indices are row-major positions, or else one row of coordinates for each value.
Tensor densify(const Tensor &values, const Tensor &indices, ArrayRef<int64_t> sizes);

std::string toTensorProto(const Tensor &tensor, StringRef name);

} // namespace dlac::importer
