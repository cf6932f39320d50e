#include "frontend/onnx/format/TensorProto.h"

#include "frontend/common/FileKinds.h"
#include "frontend/common/Wire.h"
#include "frontend/onnx/format/TypeCodes.h"

#include <onnx/onnx_pb.h>

#include <llvm/ADT/StringExtras.h>

namespace dlac::importer {
namespace {

using onnx::SparseTensorProto;
using onnx::TensorProto;

/// A sparse tensor's size is not bounded by its file's.
constexpr int64_t kMaxDensifiedBytes = int64_t(1) << 30;

template <class Sizes>
TensorType checkedType(ElementType element, const Sizes &sizes) {
  const TensorType type{element, Shape(sizes.begin(), sizes.end())};
  checkLimits(type);
  return type;
}

/// The low `width` bytes of each number.
template <class Numbers>
std::string lowBytes(const Numbers &numbers, int64_t width) {
  std::string bytes;
  for (const auto &number : numbers)
    bytes.append(reinterpret_cast<const char *>(&number), width);
  return bytes;
}

/// What raw_data would hold, from the list of numbers that ONNX keeps for the type.
std::string listedBytes(const TensorProto &proto, ElementType element) {
  const int64_t width = elementBytes(element);
  switch (element) {
  case ElementType::F32:
    return lowBytes(proto.float_data(), width);
  case ElementType::F64:
    return lowBytes(proto.double_data(), width);
  case ElementType::I64:
    return lowBytes(proto.int64_data(), width);
  case ElementType::U32:
  case ElementType::U64:
    return lowBytes(proto.uint64_data(), width);
  default:
    return lowBytes(proto.int32_data(), width);
  }
}

Tensor readExternal(const TensorProto &proto, const TensorType &type, const SourceFile &model) {
  const auto needed = uint64_t(type.packedBytes());
  StringRef location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const auto &entry : proto.external_data()) {
    const StringRef value = entry.value();
    if (entry.key() == "location")
      location = value;
    else if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
             (entry.key() == "length" && value.getAsInteger(10, length)))
      refuse("its external data has the ", entry.key(), " ", quoted(value), ", which is no size");
  }
  if (length != 0 && length != needed)
    refuse("its external data has ", length, " bytes, where ", type, " needs ", needed);
  const SourceFile file = model.openBeside(location);
  const StringRef stored = file.bytes().substr(offset, needed);
  if (stored.size() < needed) {
    withContext(file.path(), [&] { refuseFailedDownload(file.bytes()); });
    refuse("the external data file ", quoted(file.path()), " is truncated: it has ",
           file.bytes().size(), " bytes, too short for ", needed, " at offset ", offset,
           "; download or copy it again");
  }
  return file.readTensor(type, stored);
}

Tensor readDense(StringRef message, const SourceFile &file) {
  // One packed list of floats has the bytes that raw_data would have.
  TensorProto proto;
  const std::vector<WireField> blocks = parseExcept(
      message, {TensorProto::kRawDataFieldNumber, TensorProto::kFloatDataFieldNumber}, proto);
  const TensorType type = checkedType(elementOfCode(proto.data_type()), proto.dims());
  if (proto.data_location() == TensorProto::EXTERNAL)
    return readExternal(proto, type, file);
  if (blocks.size() == 1 && !blocks[0].payload.empty())
    return file.readTensor(type, blocks[0].payload);
  std::string stored = listedBytes(proto, type.element);
  for (const WireField &block : blocks)
    stored += block.payload;
  return copyElements(type, stored);
}

int64_t sparsePosition(const Tensor &indices, int64_t entry, ArrayRef<int64_t> sizes) {
  const Ints extents =
      indices.rank() == 1 ? Ints{product(sizes)} : Ints(sizes.begin(), sizes.end());
  int64_t position = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t index = indices.integerAt(entry * int64_t(extents.size()) + int64_t(axis));
    if (index < 0 || index >= extents[axis])
      refuse("the sparse index ", index, " is outside 0..", extents[axis] - 1);
    position = position * extents[axis] + index;
  }
  return position;
}

Tensor readSparse(StringRef message, const SourceFile &file) {
  SparseTensorProto proto;
  const std::vector<WireField> parts = parseExcept(
      message, {SparseTensorProto::kValuesFieldNumber, SparseTensorProto::kIndicesFieldNumber},
      proto);
  const Tensor values = readDense(findPayload(parts, SparseTensorProto::kValuesFieldNumber), file);
  const Tensor indices =
      readDense(findPayload(parts, SparseTensorProto::kIndicesFieldNumber), file);
  return densify(values, indices, Ints(proto.dims().begin(), proto.dims().end()));
}

} // namespace

Tensor densify(const Tensor &values, const Tensor &indices, ArrayRef<int64_t> sizes) {
  const TensorType type = checkedType(values.element(), sizes);
  if (type.mostBytes() > kMaxDensifiedBytes)
    refuse("the sparse tensor ", type, " is too large: the limit is ", kMaxDensifiedBytes,
           " bytes");
  const int64_t count = values.elementCount();
  if (indices.sizes() != Ints{count} && indices.sizes() != Ints{count, type.rank()})
    refuse("the sparse tensor has ", count, " values, but the indices ", indices.type());
  const Tensor elements = values.unpacked();
  Tensor dense(elements.element(), type.sizes());
  const int64_t width = elementBytes(type.element);
  for (int64_t i = 0; i < count; ++i)
    llvm::copy(elements.bytes().slice(i * width, width),
               dense.mutableBytes().begin() + sparsePosition(indices, i, sizes) * width);
  return dense.packedAs(type.element);
}

StringRef StoredTensor::name() const {
  const StringRef dense =
      isSparse ? findPayload(splitFields(message), SparseTensorProto::kValuesFieldNumber) : message;
  return findPayload(splitFields(dense), TensorProto::kNameFieldNumber);
}

bool StoredTensor::isExternal() const {
  return !isSparse && !decode &&
         !findPayload(splitFields(message), TensorProto::kExternalDataFieldNumber).empty();
}

std::optional<StringTensor> StoredTensor::strings() const {
  if (decode || isSparse)
    return decodeStrings ? decodeStrings(message) : std::nullopt;
  const auto isString = [](const WireField &field) {
    return field.number == TensorProto::kStringDataFieldNumber;
  };
  if (llvm::none_of(splitFields(message), isString))
    return {};
  TensorProto proto;
  parseExcept(message, {}, proto);
  if (proto.data_type() != kStringCode)
    return {};
  return StringTensor{{proto.dims().begin(), proto.dims().end()},
                      {proto.string_data().begin(), proto.string_data().end()}};
}

Tensor StoredTensor::read(const SourceFile &file) const {
  if (decode)
    return decode(message, file);
  return isSparse ? readSparse(message, file) : readDense(message, file);
}

std::string toTensorProto(const Tensor &tensor, StringRef name) {
  onnx::TensorProto proto;
  for (const int64_t size : tensor.sizes())
    proto.add_dims(size);
  proto.set_data_type(codeOfElement(tensor.element()));
  if (!name.empty())
    proto.set_name(name.str());
  const std::string elements = llvm::toStringRef(tensor.bytes()).str();
  return proto.SerializeAsString() +
         delimitedHeader(onnx::TensorProto::kRawDataFieldNumber, elements.size()) + elements;
}

} // namespace dlac::importer
