#include "frontend/onnx/format/ModelWriter.h"

#include "frontend/common/Wire.h"

#include <onnx/onnx_pb.h>

#include <deque>

namespace dlac::importer {
namespace {

using onnx::GraphProto;
using onnx::ModelProto;

void changeShape(onnx::ValueInfoProto &proto, const ModelPort &before, const ModelPort &after) {
  auto &shape = *proto.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (size_t axis = 0; axis < after.shape->size(); ++axis) {
    const DeclaredDim &dim = (*after.shape)[axis];
    if (before.shape && (*before.shape)[axis] == dim)
      continue;
    auto &stored = before.shape ? *shape.mutable_dim(int(axis)) : *shape.add_dim();
    dim.size >= 0 ? stored.set_dim_value(dim.size) : stored.set_dim_param(dim.name);
  }
}

/// The field of an input or an output.
std::string rewritePort(const WireField &field, ArrayRef<ModelPort> before,
                        ArrayRef<ModelPort> after) {
  onnx::ValueInfoProto proto;
  parseExcept(field.payload, {}, proto);
  for (const auto &[old, port] : llvm::zip(before, after)) {
    if (port.name == proto.name() && port.shape != old.shape) {
      changeShape(proto, old, port);
      const std::string message = proto.SerializeAsString();
      return delimitedHeader(field.number, message.size()) + message;
    }
  }
  return field.whole.str();
}

void writeGraph(StringRef message, const OnnxGraph &graph, const ModelPorts &original,
                llvm::raw_ostream &os) {
  std::deque<std::string> ports;
  std::vector<StringRef> pieces;
  size_t byteCount = 0;
  for (const WireField &field : splitFields(message)) {
    if (field.number == GraphProto::kInputFieldNumber)
      pieces.push_back(ports.emplace_back(rewritePort(field, original.inputs, graph.inputs)));
    else if (field.number == GraphProto::kOutputFieldNumber)
      pieces.push_back(ports.emplace_back(rewritePort(field, original.outputs, graph.outputs)));
    else
      pieces.push_back(field.whole);
    byteCount += pieces.back().size();
  }
  os << delimitedHeader(ModelProto::kGraphFieldNumber, byteCount);
  for (const StringRef piece : pieces)
    os << piece;
}

} // namespace

void writeWithNewShapes(const OnnxModel &model, const ModelPorts &original, llvm::raw_ostream &os) {
  for (const WireField &field : splitFields(model.file.bytes())) {
    if (field.isDelimited && field.number == ModelProto::kGraphFieldNumber)
      writeGraph(field.payload, model.graph, original, os);
    else
      os << field.whole;
  }
}

} // namespace dlac::importer
