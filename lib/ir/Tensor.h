// The contents of a tensor.
#pragma once

#include "ir/Type.h"

#include <memory>
#include <vector>

namespace dlac {

/// A static type and a buffer that copies share. Write only to a tensor that you have just made.
/// Elements narrower than a byte are packed as ONNX packs them, the first in the lowest bits.
class Tensor {
public:
  /// No tensor: an optional operand that is absent.
  Tensor() = default;
  /// Zeroed and 64-byte aligned.
  explicit Tensor(TensorType type);
  Tensor(ElementType element, ArrayRef<int64_t> sizes) : Tensor({element, toShape(sizes)}) {}
  /// A view of memory that `owner` keeps alive, aligned for the element type.
  Tensor(TensorType type, std::shared_ptr<const void> owner, const void *data);

  static Tensor ofFloats(ArrayRef<int64_t> sizes, ArrayRef<float> values);
  static Tensor ofInts(ArrayRef<int64_t> sizes, ArrayRef<int64_t> values);
  static Tensor filled(TensorType type, double value);

  explicit operator bool() const { return data_ != nullptr; }
  const TensorType &type() const { return type_; }
  ElementType element() const { return type_.element; }
  int64_t rank() const { return type_.rank(); }
  Ints sizes() const { return type_.sizes(); }
  int64_t size(int64_t axis) const { return type_.shape[axis].value(); }
  int64_t elementCount() const { return elementCount_; }

  ArrayRef<uint8_t> bytes() const { return {data_, byteCount()}; }
  MutableArrayRef<uint8_t> mutableBytes() { return {data_, byteCount()}; }

  template <class T>
  ArrayRef<T> data() const {
    assert(8 * sizeof(T) == elementBits(element()));
    return {reinterpret_cast<const T *>(data_), size_t(elementCount_)};
  }
  template <class T>
  MutableArrayRef<T> mutableData() {
    assert(8 * sizeof(T) == elementBits(element()));
    return {reinterpret_cast<T *>(data_), size_t(elementCount_)};
  }

  /// One element of any type, converted. For small tensors and reports, not for inner loops.
  double numberAt(int64_t index) const;
  int64_t integerAt(int64_t index) const;
  /// Not for floats of 8 bits or fewer, whose rounding is the Cast kernel's.
  void setNumber(int64_t index, double value);
  void setInteger(int64_t index, int64_t value);
  Ints integers() const;

  /// The same buffer under another shape.
  Tensor reshaped(ArrayRef<int64_t> sizes) const;
  Tensor transposed(ArrayRef<int64_t> permutation) const;
  /// With each axis of size 1 repeated to its size in `sizes`.
  Tensor broadcast(ArrayRef<int64_t> sizes) const;
  /// With size 1 along each axis on which the numbers, as f32, do not vary.
  Tensor compacted() const;
  Tensor clone() const;
  /// One element to a byte, as kernels and generated code take it: a packed tensor as its
  /// unpackedType(), with a float's bits, and any other as it is.
  Tensor unpacked() const;
  /// The reverse of unpacked().
  Tensor packedAs(ElementType to) const;
  /// The same buffer if it has that type already, else a copy made through setNumber().
  Tensor convertedTo(ElementType to) const;
  Tensor asFloats() const { return convertedTo(ElementType::F32); }

  /// Whether the types and all the bytes are equal.
  bool operator==(const Tensor &other) const;

private:
  size_t byteCount() const { return size_t(elementCount_ * elementBits(element()) + 7) / 8; }
  /// A copy in which a step along each axis moves by its stride in this tensor.
  Tensor gathered(ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) const;

  TensorType type_;
  int64_t elementCount_ = 0;
  std::shared_ptr<const void> owner_;
  uint8_t *data_ = nullptr;
};

using Tensors = std::vector<Tensor>;

} // namespace dlac
