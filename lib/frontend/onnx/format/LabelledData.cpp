#include "frontend/onnx/format/LabelledData.h"

#include "frontend/common/Wire.h"
#include "frontend/onnx/format/TensorProto.h"

#include <onnx/onnx-data_pb.h>

#include <llvm/ADT/StringMap.h>

namespace dlac::importer {
namespace {

using LabelIndices = llvm::StringMap<int64_t>;

int64_t indexOfLabel(const LabelIndices &indices, StringRef label) {
  const auto found = indices.find(label);
  if (found == indices.end())
    refuse("it holds the label ", quoted(label), ", which the model does not have");
  return found->second;
}

void readMap(StringRef message, const SourceFile &file, const LabelIndices &indices,
             MutableArrayRef<float> row) {
  onnx::MapProto map;
  const std::vector<WireField> sequence =
      parseExcept(message, {onnx::MapProto::kValuesFieldNumber}, map);
  std::vector<std::string> keys(map.string_keys().begin(), map.string_keys().end());
  for (const int64_t key : map.keys())
    keys.push_back(text(key));
  std::vector<double> values;
  for (const WireField &field :
       splitFields(findPayload(sequence, onnx::MapProto::kValuesFieldNumber)))
    if (field.isDelimited && field.number == onnx::SequenceProto::kTensorValuesFieldNumber) {
      const Tensor part = StoredTensor{field.payload}.read(file).convertedTo(ElementType::F64);
      llvm::append_range(values, part.data<double>());
    }
  if (keys.size() != row.size() || values.size() != row.size())
    refuse("a map has ", keys.size(), " keys and ", values.size(), " values, for ", row.size(),
           " labels");
  for (const auto &[key, value] : llvm::zip(keys, values))
    row[indexOfLabel(indices, key)] = float(value);
}

} // namespace

Tensor readLabelledData(const SourceFile &file, const ModelPort &port) {
  LabelIndices indices;
  for (size_t index = 0; index < port.labels.size(); ++index)
    indices.try_emplace(port.labels[index], index);
  if (port.labelling == Labelling::Elements) {
    const std::optional<StringTensor> stored = StoredTensor{file.bytes()}.strings();
    if (!stored)
      return {};
    const TensorType type{ElementType::I64, toShape(stored->sizes)};
    checkLimits(type);
    if (type.elementCount() != int64_t(stored->strings.size()))
      refuse("it holds ", stored->strings.size(), " strings for the shape [",
             joined(stored->sizes, ","), "]");
    Ints found;
    for (const std::string &label : stored->strings)
      found.push_back(indexOfLabel(indices, label));
    return Tensor::ofInts(stored->sizes, found);
  }
  std::vector<WireField> maps = splitFields(file.bytes());
  llvm::erase_if(maps, [](const WireField &field) {
    return !field.isDelimited || field.number != onnx::SequenceProto::kMapValuesFieldNumber;
  });
  if (maps.empty())
    return {};
  const size_t columns = port.labels.size();
  Tensor rows(ElementType::F32, {int64_t(maps.size()), int64_t(columns)});
  for (size_t row = 0; row < maps.size(); ++row)
    readMap(maps[row].payload, file, indices,
            rows.mutableData<float>().slice(row * columns, columns));
  return rows;
}

} // namespace dlac::importer
