#include "ir/Tensor.h"

#include "support/Half.h"

#include <llvm/Support/MathExtras.h>

#include <cmath>
#include <cstdlib>
#include <cstring>

namespace dlac {
namespace {

constexpr size_t kAlignmentBytes = 64;

template <class T>
T load(const uint8_t *data, int64_t index) {
  return reinterpret_cast<const T *>(data)[index];
}

template <class T>
void store(uint8_t *data, int64_t index, T value) {
  reinterpret_cast<T *>(data)[index] = value;
}

/// Extended to a byte.
uint8_t loadPacked(const uint8_t *data, int64_t index, ElementType element) {
  const int bits = elementBits(element);
  const uint32_t field = data[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
  return uint8_t(isSignedInteger(element) ? llvm::SignExtend32(field, bits) : field);
}

void storePacked(uint8_t *data, int64_t index, int bits, unsigned value) {
  const unsigned shift = index * bits % 8, mask = ((1U << bits) - 1) << shift;
  uint8_t &byte = data[index * bits / 8];
  byte = uint8_t((byte & ~mask) | (value << shift & mask));
}

/// A finite number with a sign bit above its exponent and mantissa.
double decodeSmallFloat(unsigned bits, int exponentBits, int mantissaBits, int bias) {
  const unsigned mantissa = bits & ((1U << mantissaBits) - 1);
  const int exponent = int((bits >> mantissaBits) & ((1U << exponentBits) - 1));
  const double magnitude =
      std::ldexp(exponent == 0 ? mantissa * 2 : mantissa + (1U << mantissaBits),
                 exponent - bias - mantissaBits);
  return (bits >> (exponentBits + mantissaBits)) & 1 ? -magnitude : magnitude;
}

uint16_t floatToBfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : uint16_t((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

template <class T>
T *gatherStrided(const T *from, T *to, ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) {
  for (int64_t index = 0; index < sizes[0]; ++index, from += strides[0]) {
    if (sizes.size() == 1)
      *to++ = *from;
    else
      to = gatherStrided(from, to, sizes.drop_front(), strides.drop_front());
  }
  return to;
}

} // namespace

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  checkLimits(type_);
  elementCount_ = type_.elementCount().value();
  // calloc leaves a large buffer's pages untouched until they are written.
  void *memory = std::calloc(byteCount() + kAlignmentBytes, 1);
  if (!memory)
    refuse("there is not enough memory for the tensor ", type_);
  owner_.reset(memory, std::free);
  data_ = static_cast<uint8_t *>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignmentBytes;
}

Tensor::Tensor(TensorType type, std::shared_ptr<const void> owner, const void *data)
    : type_(std::move(type)), owner_(std::move(owner)),
      data_(static_cast<uint8_t *>(const_cast<void *>(data))) {
  checkLimits(type_);
  elementCount_ = type_.elementCount().value();
  assert(data && reinterpret_cast<uintptr_t>(data) % elementBytes(element()) == 0);
}

Tensor Tensor::ofFloats(ArrayRef<int64_t> sizes, ArrayRef<float> values) {
  Tensor tensor(ElementType::F32, sizes);
  assert(size_t(tensor.elementCount()) == values.size());
  std::copy(values.begin(), values.end(), tensor.mutableData<float>().begin());
  return tensor;
}

Tensor Tensor::ofInts(ArrayRef<int64_t> sizes, ArrayRef<int64_t> values) {
  Tensor tensor(ElementType::I64, sizes);
  assert(size_t(tensor.elementCount()) == values.size());
  std::copy(values.begin(), values.end(), tensor.mutableData<int64_t>().begin());
  return tensor;
}

Tensor Tensor::filled(TensorType type, double value) {
  Tensor tensor(std::move(type));
  if (std::bit_cast<uint64_t>(value) != 0)
    for (int64_t index = 0; index < tensor.elementCount(); ++index)
      tensor.setNumber(index, value);
  return tensor;
}

double Tensor::numberAt(int64_t index) const {
  using enum ElementType;
  assert(index >= 0 && index < elementCount_);
  const unsigned byte = isPacked(element()) ? loadPacked(data_, index, element()) : data_[index];
  switch (element()) {
  case F32:
    return load<float>(data_, index);
  case F64:
    return load<double>(data_, index);
  case F16:
    return halfToFloat(load<uint16_t>(data_, index));
  case BF16:
    return std::bit_cast<float>(uint32_t(load<uint16_t>(data_, index)) << 16);
  case F8E4M3FN:
    return (byte & 0x7f) == 0x7f ? NAN : decodeSmallFloat(byte, 4, 3, 7);
  case F8E4M3FNUZ:
    return byte == 0x80 ? NAN : decodeSmallFloat(byte, 4, 3, 8);
  case F8E5M2:
    return halfToFloat(uint16_t(byte << 8));
  case F8E5M2FNUZ:
    return byte == 0x80 ? NAN : decodeSmallFloat(byte, 5, 2, 16);
  case F8E8M0:
    return byte == 0xff ? NAN : std::ldexp(1.0, int(byte) - 127);
  case F4E2M1:
    return decodeSmallFloat(byte, 2, 1, 1);
  case U64:
    return double(load<uint64_t>(data_, index));
  default:
    return double(integerAt(index));
  }
}

int64_t Tensor::integerAt(int64_t index) const {
  assert(index >= 0 && index < elementCount_);
  if (isFloat(element())) {
    const double number = numberAt(index);
    return std::abs(number) < 0x1p63 ? int64_t(number) : number < 0 ? INT64_MIN : INT64_MAX;
  }
  const bool isSigned = isSignedInteger(element());
  switch (elementBytes(element())) {
  case 1: {
    const uint8_t byte = isPacked(element()) ? loadPacked(data_, index, element()) : data_[index];
    return isSigned ? int8_t(byte) : byte;
  }
  case 2:
    return isSigned ? load<int16_t>(data_, index) : load<uint16_t>(data_, index);
  case 4:
    return isSigned ? int64_t(load<int32_t>(data_, index)) : load<uint32_t>(data_, index);
  default:
    return load<int64_t>(data_, index);
  }
}

void Tensor::setNumber(int64_t index, double value) {
  using enum ElementType;
  assert(index >= 0 && index < elementCount_);
  switch (element()) {
  case F32:
    return store(data_, index, float(value));
  case F64:
    return store(data_, index, value);
  case F16:
    return store(data_, index, floatToHalf(float(value)));
  case BF16:
    return store(data_, index, floatToBfloat(float(value)));
  case Bool:
    return store<uint8_t>(data_, index, value != 0);
  default:
    if (isFloat(element()))
      refuse("a number cannot be stored directly as ", element());
    setInteger(index, std::abs(value) < 0x1p63 ? int64_t(value)
                      : value < 0              ? INT64_MIN
                                               : INT64_MAX);
  }
}

void Tensor::setInteger(int64_t index, int64_t value) {
  assert(index >= 0 && index < elementCount_);
  if (!isInteger(element()))
    return setNumber(index, double(value));
  if (isPacked(element()))
    return storePacked(data_, index, elementBits(element()), unsigned(value));
  const int64_t bytes = elementBytes(element());
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(data_ + index * bytes, &value, bytes);
}

Ints Tensor::integers() const {
  Ints values;
  for (int64_t index = 0; index < elementCount_; ++index)
    values.push_back(integerAt(index));
  return values;
}

Tensor Tensor::reshaped(ArrayRef<int64_t> sizes) const {
  assert(product(sizes) == elementCount_);
  return {{element(), toShape(sizes)}, owner_, data_};
}

Tensor Tensor::transposed(ArrayRef<int64_t> permutation) const {
  if (rank() < 2)
    return *this;
  const Ints ownStrides = rowMajorStrides(sizes());
  Ints newSizes, strides;
  for (const int64_t axis : permutation) {
    newSizes.push_back(size(axis));
    strides.push_back(ownStrides[axis]);
  }
  return gathered(newSizes, strides);
}

Tensor Tensor::broadcast(ArrayRef<int64_t> to) const {
  if (ArrayRef<int64_t>(sizes()) == to)
    return *this;
  Ints strides = rowMajorStrides(sizes());
  for (int64_t axis = 0; axis < rank(); ++axis)
    strides[axis] *= size(axis) != 1;
  return gathered(to, strides);
}

Tensor Tensor::compacted() const {
  const Tensor floats = asFloats();
  const ArrayRef<float> numbers = floats.data<float>();
  const Ints strides = rowMajorStrides(sizes());
  Ints kept = sizes();
  for (int64_t axis = 0; axis < rank() && !numbers.empty(); ++axis) {
    const int64_t run = strides[axis], block = run * size(axis);
    bool varies = false;
    for (const float *start = numbers.begin(); start != numbers.end() && !varies; start += block)
      varies = !std::equal(start + run, start + block, start);
    kept[axis] = varies ? size(axis) : 1;
  }
  return kept == sizes() ? *this : gathered(kept, strides);
}

Tensor Tensor::gathered(ArrayRef<int64_t> newSizes, ArrayRef<int64_t> strides) const {
  if (isPacked(element()))
    return unpacked().gathered(newSizes, strides).packedAs(element());
  Tensor result(element(), newSizes);
  const auto copyAs = [&]<class T>(T) {
    gatherStrided(data<T>().data(), result.mutableData<T>().data(), newSizes, strides);
  };
  switch (result.elementCount_ == 0 ? 0 : elementBytes(element())) {
  case 1:
    copyAs(uint8_t());
    break;
  case 2:
    copyAs(uint16_t());
    break;
  case 4:
    copyAs(uint32_t());
    break;
  case 8:
    copyAs(uint64_t());
    break;
  }
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy(type_);
  std::memcpy(copy.data_, data_, byteCount());
  return copy;
}

Tensor Tensor::unpacked() const {
  if (!isPacked(element()))
    return *this;
  Tensor result(unpackedType(element()), sizes());
  for (int64_t index = 0; index < elementCount_; ++index)
    result.data_[index] = loadPacked(data_, index, element());
  return result;
}

Tensor Tensor::packedAs(ElementType to) const {
  assert(element() == unpackedType(to));
  if (!isPacked(to))
    return *this;
  Tensor result(to, sizes());
  for (int64_t index = 0; index < elementCount_; ++index)
    storePacked(result.data_, index, elementBits(to), data_[index]);
  return result;
}

Tensor Tensor::convertedTo(ElementType to) const {
  if (element() == to)
    return *this;
  Tensor converted(to, sizes());
  for (int64_t index = 0; index < elementCount_; ++index)
    converted.setNumber(index, numberAt(index));
  return converted;
}

bool Tensor::operator==(const Tensor &other) const {
  return type_ == other.type_ && elementCount_ == other.elementCount_ &&
         (data_ == other.data_ || std::memcmp(data_, other.data_, byteCount()) == 0);
}

} // namespace dlac
