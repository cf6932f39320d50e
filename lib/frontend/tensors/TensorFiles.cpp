#include "frontend/tensors/TensorFiles.h"

#include "frontend/common/FileKinds.h"
#include "frontend/common/Wire.h"
#include "frontend/onnx/format/LabelledData.h"
#include "frontend/onnx/format/TensorProto.h"
#include "frontend/tensors/Numpy.h"

#include <llvm/Support/Path.h>

namespace dlac {
namespace {

using namespace importer;

// SequenceProto and OptionalProto give these fields the same numbers.
constexpr int kTensorsField = 3;
constexpr int kSequenceField = 5;

Tensor readTensor(const SourceFile &file) {
  if (llvm::sys::path::extension(file.path()).equals_insensitive(".npy"))
    return readNpy(file.bytes(), [&](const TensorType &type, StringRef stored) {
      return file.readTensor(type, stored);
    });
  if (isNpzFile(file.path())) {
    const std::vector<NamedTensor> arrays = readNpz(file);
    if (arrays.size() != 1)
      refuse("it holds ", arrays.size(), " arrays, where one is expected; save that one alone");
    return arrays.front().read();
  }
  try {
    return StoredTensor{file.bytes()}.read(file);
  } catch (const Error &error) {
    refuseFailedDownload(file.bytes());
    refuse("not a valid .pb or .npy tensor: ", error.what(),
           "; the name of a NumPy file must end in .npy or .npz");
  }
}

Tensors readParts(const SourceFile &file, const ModelPort &port) {
  if (port.labelling != Labelling::None)
    if (Tensor labelled = readLabelledData(file, port))
      return {std::move(labelled)};
  if (port.kind == PortKind::Tensor)
    return {readTensor(file)};
  std::vector<WireField> fields = splitFields(file.bytes());
  if (port.kind == PortKind::OptionalSequence)
    fields = splitFields(findPayload(fields, kSequenceField));
  Tensors parts;
  for (const WireField &field : fields)
    if (field.isDelimited && field.number == kTensorsField)
      parts.push_back(StoredTensor{field.payload}.read(file));
  return parts;
}

} // namespace

Tensor readTensorFile(StringRef path) {
  return readPortFile(path, {}).front();
}

bool isNpzFile(StringRef path) {
  return llvm::sys::path::extension(path).equals_insensitive(".npz");
}

std::vector<NamedTensor> readArrays(StringRef path) {
  const SourceFile file(path);
  return withContext(path, [&] { return readNpz(file); });
}

Tensors readPortFile(StringRef path, const ModelPort &port) {
  const SourceFile file(path);
  return withContext(path, [&] { return readParts(file, port); });
}

std::string encodeTensorProto(const Tensor &tensor, StringRef name) {
  return toTensorProto(tensor, name);
}

} // namespace dlac
