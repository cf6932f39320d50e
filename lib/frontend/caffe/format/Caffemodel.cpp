#include "frontend/caffe/format/Caffemodel.h"

#include "frontend/common/FileKinds.h"
#include "frontend/common/Wire.h"
#include "support/Affixes.h"

#include <google/protobuf/message.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::caffe {
namespace {

/// The numbers of a layer's fields in one syntax. The others mean different things in each fork.
struct LayerNumbers {
  int inNet, name, bottom, top, blobs;
};
constexpr LayerNumbers kModern{100, 1, 3, 4, 7}, kV1{2, 4, 2, 3, 6};
/// A V0 layer stands inside a V1 one.
constexpr LayerNumbers kV0{1, 1, 0, 0, 50};

enum BlobNumbers {
  kData = 5,
  kDiff = 6,
  kDoubleData = 8,
  kDoubleDiff = 9,
  kRaw = 12,
  kRawDiff = 13
};

Ints sizesOf(Fields blob) {
  const std::array<StringRef, 4> oldAxes{"num", "channels", "height", "width"};
  if (llvm::none_of(oldAxes, [&](StringRef axis) { return blob.has(axis); }))
    return blob.child("shape").integers("dim");
  return Ints(llvm::map_range(oldAxes, [&](StringRef axis) { return blob.integer(axis); }));
}

TensorType checkedType(ElementType element, Fields blob, int64_t storedBytes) {
  const TensorType type{element, toShape(sizesOf(blob))};
  checkLimits(type);
  if (type.packedBytes() != storedBytes)
    refuse("it is damaged: it holds ", storedBytes, " bytes, where ", type, " needs ",
           type.packedBytes());
  return type;
}

ElementType rawElementOf(Fields blob) {
  constexpr ElementType kTypes[] = {ElementType::F64, ElementType::F32, ElementType::F16};
  const int64_t code = blob.integer("raw_data_type");
  if (!blob.has("raw_data_type") || code < 0 || code >= int64_t(std::size(kTypes)))
    refuse("its raw data has no float type");
  return kTypes[code];
}

StoredBlob parseBlob(const SourceFile &file, StringRef bytes) {
  const std::unique_ptr<google::protobuf::Message> message = newMessage("Blob");
  const Fields blob(*message);
  std::vector<WireField> lists =
      parseExcept(bytes, {kData, kDoubleData, kRaw, kDiff, kDoubleDiff, kRawDiff}, *message);
  std::erase_if(lists, [](const WireField &list) {
    return list.payload.empty() ||
           llvm::is_contained(ArrayRef<int>{kDiff, kDoubleDiff, kRawDiff}, list.number);
  });
  // Caffe packs the numbers into one list, which then needs no copy.
  if (lists.size() != 1 || blob.has("data") || blob.has("double_data")) {
    parseExcept(bytes, {}, *message);
    return readBlob(blob);
  }
  const WireField list = lists.front();
  const ElementType element = list.number == kRaw    ? rawElementOf(blob)
                              : list.number == kData ? ElementType::F32
                                                     : ElementType::F64;
  const TensorType type = checkedType(element, blob, int64_t(list.payload.size()));
  return {type.sizes(),
          [&file, type, list] { return file.readTensor(type, list.payload).asFloats(); }};
}

void parseLayer(const SourceFile &file, StringRef bytes, const LayerNumbers &numbers,
                StoredLayer &layer) {
  const std::vector<WireField> fields = splitFields(bytes);
  if (const StringRef name = findPayload(fields, numbers.name); !name.empty())
    layer.name = name.str();
  for (const WireField &field : fields) {
    if (field.number == numbers.bottom)
      layer.bottoms.push_back(field.payload.str());
    else if (field.number == numbers.top)
      layer.tops.push_back(field.payload.str());
    else if (field.number == numbers.blobs)
      layer.blobs.push_back(
          withContext(text("layer ", quoted(layer.name), ": blob ", layer.blobs.size()),
                      [&] { return parseBlob(file, field.payload); }));
    else if (&numbers == &kV1 && field.number == kV0.inNet)
      parseLayer(file, field.payload, kV0, layer);
  }
}

} // namespace

StoredBlob readBlob(Fields blob) {
  const std::vector<double> numbers =
      blob.numbers(blob.has("double_data") ? "double_data" : "data");
  const std::vector<float> floats(numbers.begin(), numbers.end());
  const Ints sizes =
      checkedType(ElementType::F32, blob, int64_t(floats.size() * sizeof(float))).sizes();
  return {sizes, [tensor = Tensor::ofFloats(sizes, floats)] { return tensor; }};
}

std::vector<StoredLayer> readCaffemodel(const SourceFile &file) {
  refuseFailedDownload(file.bytes());
  if (startsWith(file.bytes(), "\x89HDF"))
    refuse("these weights are in HDF5; load them in Caffe, and write them with net.save()");
  std::vector<StoredLayer> layers;
  for (const WireField &field : splitFields(file.bytes()))
    for (const LayerNumbers *numbers : {&kModern, &kV1})
      if (field.number == numbers->inNet)
        parseLayer(file, field.payload, *numbers, layers.emplace_back());
  return layers;
}

} // namespace dlac::importer::caffe
