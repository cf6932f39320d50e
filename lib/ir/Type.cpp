#include "ir/Type.h"

#include "support/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {

ArrayRef<StringRef> spellings(ElementType) {
  static constexpr StringRef words[] = {
      "f32",    "f64",    "f16", "bf16", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz",
      "f8e8m0", "f4e2m1", "i64", "i32",  "i16",      "i8",         "i4",     "i2",
      "u64",    "u32",    "u16", "u8",   "u4",       "u2",         "bool"};
  return words;
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, ElementType type) {
  return os << spellings(type)[size_t(type)];
}

int elementBits(ElementType type) {
  using enum ElementType;
  switch (type) {
  case F64:
  case I64:
  case U64:
    return 64;
  case F32:
  case I32:
  case U32:
    return 32;
  case F16:
  case BF16:
  case I16:
  case U16:
    return 16;
  case F4E2M1:
  case I4:
  case U4:
    return 4;
  case I2:
  case U2:
    return 2;
  default:
    return 8;
  }
}

int64_t elementBytes(ElementType type) {
  return (elementBits(type) + 7) / 8;
}
bool isPacked(ElementType type) {
  return elementBits(type) < 8;
}
ElementType unpackedType(ElementType type) {
  return !isPacked(type) ? type : isSignedInteger(type) ? ElementType::I8 : ElementType::U8;
}
bool isFloat(ElementType type) {
  return type <= ElementType::F4E2M1;
}
bool isInteger(ElementType type) {
  return !isFloat(type) && type != ElementType::Bool;
}
bool isSignedInteger(ElementType type) {
  return !isFloat(type) && type <= ElementType::I2;
}
bool isStorageOnly(ElementType type) {
  return elementBits(type) < (isFloat(type) ? 32 : 8);
}

Shape toShape(ArrayRef<int64_t> sizes) {
  return {sizes.begin(), sizes.end()};
}

Ints toInts(ArrayRef<Dim> shape) {
  Ints sizes;
  for (const Dim dim : shape)
    sizes.push_back(dim.value());
  return sizes;
}

bool isStatic(ArrayRef<Dim> shape) {
  return llvm::all_of(shape, [](Dim dim) { return dim.isStatic(); });
}

Dim product(ArrayRef<Dim> shape) {
  Dim result = 1;
  for (const Dim dim : shape)
    result = result * dim;
  return result;
}

int64_t product(ArrayRef<int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes)
    result = checkedMul(result, size);
  return result;
}

Ints rowMajorStrides(ArrayRef<int64_t> sizes) {
  Ints strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis)
    strides[axis - 2] = checkedMul(strides[axis - 1], sizes[axis - 1]);
  return strides;
}

int64_t TensorType::mostBytes() const {
  int64_t bytes = elementBytes(element);
  for (const Dim dim : shape)
    bytes = checkedMul(bytes, dim.most());
  return bytes;
}

int64_t TensorType::packedBytes() const {
  return ceilDiv(checkedMul(elementCount().value(), elementBits(element)), 8);
}

void checkLimits(const TensorType &type) {
  if (type.rank() > kMaxRank)
    refuse("a tensor of rank ", type.rank(), " is past the limit of ", kMaxRank, " axes");
  // Empty axes count as 1, so that strides and partial products stay within the limit too.
  double elements = 1;
  for (const Dim dim : type.shape) {
    if (dim.most() < 0)
      refuse("the shape ", type, " has a negative size");
    elements *= double(std::max<int64_t>(dim.most(), 1));
  }
  if (elements > double(kMaxElements))
    refuse("the tensor ", type, " is too large: the limit is ", kMaxElements, " elements");
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const TensorType &type) {
  return os << type.element << '[' << joined(type.shape, ",") << ']';
}

} // namespace dlac
