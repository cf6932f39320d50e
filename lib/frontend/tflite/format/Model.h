// A TFLite file whose tables and indices have been checked. It points into the file's bytes.
#pragma once

#include "frontend/common/FlatBuffers.h"
#include "frontend/common/SourceFile.h"

#include <Tflite_generated.h>

namespace dlac::importer::tflite {

struct TensorInfo {
  const schema::Tensor *stored = nullptr;
  /// Not empty, and unique in its subgraph.
  std::string name;
  /// The sizes that the file was saved with.
  Ints sizes;
  /// The elements of a constant, unless another file has them.
  StringRef bytes;
  /// None, one, or one for each index of `quantizedAxis`.
  std::vector<float> scales;
  Ints zeroPoints;
  int64_t quantizedAxis = 0;

  /// A complex tensor is f32 with one more axis. Refuses strings, resources and variants.
  ElementType element() const;
  bool isComplex() const { return stored->element() == schema::Element_COMPLEX64; }
  bool isVariable() const { return stored->is_variable(); }
  /// An empty tensor needs no bytes to be one.
  bool isConstant() const;
  /// Whether the size of that axis may be changed.
  bool isOpen(size_t axis) const;
};

struct Operator {
  const schema::Operator *stored = nullptr;
  /// The builtin's name, or the custom operator's.
  std::string type;
  bool isCustom = false;
  /// Indices of tensors, or -1 for an absent input or intermediate.
  Ints inputs, outputs, intermediates;
  StringRef customOptions;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  Ints inputs, outputs;
  std::vector<Operator> operators;
};

class Model {
public:
  /// Refuses a file that is of another kind, cut or damaged.
  explicit Model(const SourceFile &file);

  const Subgraph &main() const { return subgraphs_.front(); }
  ArrayRef<Subgraph> subgraphs() const { return subgraphs_; }
  const Subgraph &subgraph(int64_t index) const;

  /// The contents of a constant, dense even if the file has it sparse.
  Tensor read(const TensorInfo &tensor) const;

private:
  void spend(size_t bytes);
  StringRef bytesAt(uint64_t offset, uint64_t size) const;
  TensorInfo readTensorInfo(const schema::Tensor &stored);
  Operator readOperator(const schema::Operator &stored, size_t tensorCount);
  Subgraph readSubgraph(const schema::Subgraph &stored);
  Tensor readExternal(const TensorType &type, uint32_t id) const;

  SourceFile file_;
  const schema::Root &root_;
  size_t budgetBytes_;
  std::vector<Subgraph> subgraphs_;
};

} // namespace dlac::importer::tflite
