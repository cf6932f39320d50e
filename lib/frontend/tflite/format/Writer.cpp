// An offset in a FlatBuffers file points forwards. So a tensor's new table is appended with all
// that it refers to, its subgraph's offset is redirected, and every other byte stays where it is.
#include "frontend/tflite/format/Writer.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>

namespace dlac::importer::tflite {
namespace {

using llvm::support::endian::read32le;
using llvm::support::endian::write32le;

template <class T>
flatbuffers::Offset<flatbuffers::Vector<T>> copyOf(flatbuffers::FlatBufferBuilder &builder,
                                                   const flatbuffers::Vector<T> *list) {
  if (!list)
    return {};
  return builder.CreateVector(elementsOf(list));
}

flatbuffers::Offset<schema::Quantization> copyOf(flatbuffers::FlatBufferBuilder &builder,
                                                 const schema::Quantization *params) {
  if (!params)
    return {};
  const auto least = copyOf(builder, params->least()), most = copyOf(builder, params->most());
  const auto scales = copyOf(builder, params->scales());
  const auto zeroPoints = copyOf(builder, params->zero_points());
  return schema::CreateQuantization(builder, least, most, scales, zeroPoints, 0, params->axis());
}

/// Returns where the table starts, in `tail`.
size_t appendTensor(std::string &tail, const TensorInfo &tensor, const StoredShape &shape) {
  const schema::Tensor &old = *tensor.stored;
  if (old.sparsity() || (old.quantization() && old.quantization()->details_kind() != 0))
    refuse("tensor ", quoted(tensor.name),
           " is sparse or quantised in a custom way, so its shape cannot be set");
  flatbuffers::FlatBufferBuilder builder;
  const auto listOf = [&](const Ints &sizes) {
    if (llvm::any_of(sizes, [](int64_t size) { return size > INT32_MAX; }))
      refuse("tensor ", quoted(tensor.name), " would have the shape [", joined(sizes, ","),
             "], and TFLite's sizes end at ", INT32_MAX);
    return builder.CreateVector(std::vector<int32_t>(sizes.begin(), sizes.end()));
  };
  const auto sizes = listOf(shape.sizes);
  const auto signature = shape.signature == shape.sizes ? 0 : listOf(shape.signature);
  const auto name = builder.CreateString(old.name());
  const auto params = copyOf(builder, old.quantization());
  builder.Finish(schema::CreateTensor(
      builder, sizes, old.element(), old.buffer(), name, params, old.is_variable(), 0, signature,
      old.has_rank() || !shape.sizes.empty(), old.external_buffer()));
  return appendTable(tail, builder);
}

/// Labels are packed in a ZIP archive behind the model, whose directory must end the file. This is
/// that directory for the place `start`, or empty.
std::string movedZipDirectory(StringRef file, size_t start) {
  constexpr size_t kEndRecordBytes = 22, kSizeField = 12, kOffsetField = 16;
  const StringRef end = file.take_back(kEndRecordBytes);
  if (end.size() < kEndRecordBytes || end.take_front(4) != "PK\5\6")
    return {};
  std::string directory = file.take_back(kEndRecordBytes + read32le(end.data() + kSizeField)).str();
  const size_t distance = start - (file.size() - directory.size());
  write32le(&directory[directory.size() - kEndRecordBytes + kOffsetField],
            read32le(end.data() + kOffsetField) + distance);
  return directory;
}

} // namespace

void writeWithShapes(const SourceFile &file, const Model &model,
                     const std::map<int64_t, StoredShape> &shapes, llvm::raw_ostream &os) {
  const StringRef bytes = file.bytes();
  const size_t tailStart = llvm::alignTo(bytes.size(), sizeof(int64_t));
  const auto *list = schema::GetRoot(bytes.data())->subgraphs()->Get(0)->tensors();
  std::string tail;
  size_t written = 0;
  for (const auto &[index, shape] : shapes) {
    const size_t field = list->Data() - bytes.bytes_begin() + index * sizeof(uint32_t);
    const size_t table = tailStart + appendTensor(tail, model.main().tensors[index], shape);
    if (tailStart + tail.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
      refuse("the shapes of a file above 2 GiB cannot be set; convert the model again with them");
    os << bytes.slice(written, field);
    char offset[sizeof(uint32_t)];
    write32le(offset, table - field);
    os.write(offset, sizeof(offset));
    written = field + sizeof(offset);
  }
  os << bytes.substr(written);
  os.write_zeros(tailStart - bytes.size());
  os << tail << movedZipDirectory(bytes, tailStart + tail.size());
}

} // namespace dlac::importer::tflite
