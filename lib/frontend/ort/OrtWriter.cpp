// An offset in a FlatBuffers file points forwards. So a port's new type is appended, its offset is
// redirected, and all that dlac does not read stays as it is.
#include "frontend/common/FlatBuffers.h"
#include "frontend/onnx/format/TypeCodes.h"
#include "frontend/ort/OrtFile.h"

#include <Ort_generated.h>

#include <llvm/Support/Endian.h>

namespace dlac::importer {
namespace {

/// Returns where the table starts.
size_t appendType(std::string &file, const ModelPort &port) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<ort::Axis>> axes;
  for (const DeclaredDim &dim : *port.shape) {
    const auto extent = dim.size >= 0 ? ort::CreateExtent(builder, 1, dim.size)
                                      : ort::CreateExtentDirect(builder, 2, 0, dim.name.c_str());
    axes.push_back(ort::CreateAxis(builder, extent));
  }
  const auto tensor = ort::CreateTensorType(builder,
                                            port.labelling == Labelling::Elements ? kStringCode
                                            : port.element ? codeOfElement(*port.element)
                                                           : 0,
                                            ort::CreateShapeDirect(builder, &axes));
  builder.Finish(ort::CreateType(builder, ort::TypeKind_TensorType, tensor.Union()));
  return appendTable(file, builder);
}

/// Where the offset of the port's type stands.
size_t findTypeField(StringRef file, StringRef name) {
  if (const auto *declarations = ort::GetFile(file.data())->model()->graph()->declarations())
    for (const ort::Declaration *declaration : *declarations)
      if (declaration->name() && declaration->name()->str() == name && declaration->type())
        return reinterpret_cast<const flatbuffers::Table *>(declaration)
                   ->GetAddressOf(ort::Declaration::VT_TYPE) -
               file.bytes_begin();
  refuse("the file declares no type for ", quoted(name), ", so its shape cannot be set");
}

} // namespace

void writeOrtWithNewShapes(const OnnxModel &model, const ModelPorts &original,
                           llvm::raw_ostream &os) {
  std::string file = model.file.bytes().str();
  const auto rewrite = [&](ArrayRef<ModelPort> before, ArrayRef<ModelPort> after) {
    for (const auto &[old, port] : llvm::zip(before, after)) {
      if (port.shape == old.shape)
        continue;
      const size_t field = findTypeField(model.file.bytes(), port.name);
      const size_t table = appendType(file, port);
      llvm::support::endian::write32le(&file[field], table - field);
    }
  };
  rewrite(original.inputs, model.graph.inputs);
  rewrite(original.outputs, model.graph.outputs);
  os << file;
}

} // namespace dlac::importer
