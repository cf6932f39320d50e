// Element types, shapes and tensor types.
#pragma once

#include "dlac/ElementType.h"
#include "ir/Dim.h"

namespace dlac {

constexpr int64_t kMaxRank = 12;
/// 2^33 elements: 32 GiB of f32.
constexpr int64_t kMaxElements = int64_t(1) << 33;

/// The names that the text form and messages use, such as "f32", in the order of the enum.
ArrayRef<StringRef> spellings(ElementType);
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, ElementType type);

/// Bytes that one element takes for a kernel. Types narrower than a byte take a whole one.
int64_t elementBytes(ElementType type);
int elementBits(ElementType type);
/// Whether it is narrower than a byte, so that a Tensor holds several elements in one.
bool isPacked(ElementType type);
/// i8 or u8 for a packed type, and any other itself.
ElementType unpackedType(ElementType type);
bool isFloat(ElementType type);
/// Bool is not an integer type.
bool isInteger(ElementType type);
bool isSignedInteger(ElementType type);
/// Floats narrower than f32 and integers narrower than a byte. They can be moved, cast and
/// quantised; arithmetic on them is imported as arithmetic on a wider type.
bool isStorageOnly(ElementType type);

using Ints = SmallVector<int64_t, 4>;
using Shape = SmallVector<Dim, 4>;

Shape toShape(ArrayRef<int64_t> sizes);
/// Refuses if a size is symbolic.
Ints toInts(ArrayRef<Dim> shape);
bool isStatic(ArrayRef<Dim> shape);
Dim product(ArrayRef<Dim> shape);
int64_t product(ArrayRef<int64_t> sizes);
/// Elements between neighbours along each axis of a row-major tensor.
Ints rowMajorStrides(ArrayRef<int64_t> sizes);

/// Tensors are dense and row-major. Images are NCHW; a target's own layout is its own business.
struct TensorType {
  ElementType element = ElementType::F32;
  Shape shape;

  int64_t rank() const { return int64_t(shape.size()); }
  bool isStatic() const { return dlac::isStatic(shape); }
  Ints sizes() const { return toInts(shape); }
  Dim elementCount() const { return product(shape); }
  /// The bytes that it takes for a kernel when every symbol is at its worst.
  int64_t mostBytes() const;
  /// The bytes that it takes in a Tensor. Refuses a symbolic size.
  int64_t packedBytes() const;

  bool operator==(const TensorType &) const = default;
};

using Types = SmallVector<TensorType, 1>;

/// Refuses a negative size, and a rank or an element count past the limits.
void checkLimits(const TensorType &type);

/// Prints as f32[1,3,224,224].
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const TensorType &type);

} // namespace dlac
